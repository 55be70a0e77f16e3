#!/usr/bin/env bash
# Sets up .venv, then runs the function of studies/ that the first argument names.
set -euo pipefail
source "$(dirname "$0")/env.sh"
PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH} exec "$python" -m studies "$@"
