#!/usr/bin/env bash
# Sets up .venv, then runs a function of studies/. The first argument names it, unless this script
# is called through one of the links beside it, such as table_tags.sh, whose name then does.
set -euo pipefail
source "$(dirname "$0")/env.sh"
name=$(basename "$0" .sh)
[ "$name" = study ] || set -- "$name" "$@"
PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH} exec "$python" -m studies "$@"
