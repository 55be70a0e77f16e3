#!/usr/bin/env bash
# Every network beside PyTorch: launch/benchmark.sh PAPERS PDFS [--only=han] [--rounds=5]
# PAPERS is a table of full texts or a PeerRead folder, and PDFS a folder of at least 16 papers.
# For a GPU set GESTALT_EXTRAS=cuda.
set -euo pipefail
if [ $# -lt 2 ]; then
  echo "usage: $0 PAPERS PDFS [--only=han] [--rounds=5]" >&2
  exit 2
fi
GESTALT_EXTRAS=peer${GESTALT_EXTRAS:+,$GESTALT_EXTRAS}
source "$(dirname "$0")/env.sh"
export PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH}
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
"$python" -m benchmarks.prepare "--papers=$1" "--pdfs=$2" "--out=$scratch/inputs.npz" >&2
"$python" -m benchmarks.networks "--inputs=$scratch/inputs.npz" "${@:3}"
