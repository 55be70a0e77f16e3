#!/usr/bin/env bash
# Sets up .venv, then runs gestalt with these arguments.
set -euo pipefail
source "$(dirname "$0")/env.sh"
exec "$python" -m gestalt_jax.main "$@"
