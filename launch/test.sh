#!/usr/bin/env bash
# Sets up .venv, then runs the quick tests, or with --all the slow ones too. Arguments go to pytest.
set -euo pipefail
GESTALT_EXTRAS=dev${GESTALT_EXTRAS:+,$GESTALT_EXTRAS}
source "$(dirname "$0")/env.sh"
cd "$root"
if [ -z "${GESTALT_CORPORA:-}" ] && [ -d ../shared/data ]; then
  GESTALT_CORPORA=$(cd ../shared/data && pwd)
  export GESTALT_CORPORA
fi
exec "$python" -m pytest --numprocesses=2 --dist=worksteal "$@"
