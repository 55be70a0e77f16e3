#!/usr/bin/env bash
# Ours against its peers: launch/benchmark.sh PAPERS PDFS [--abstracts=TABLE] [--only=han] [--rounds=5]
# PAPERS is a table of full texts or a PeerRead folder, and PDFS a folder of at least 16 papers.
# For the GPU rows set GESTALT_EXTRAS=cuda.
set -euo pipefail
if [ $# -lt 2 ]; then
  echo "usage: $0 PAPERS PDFS [--abstracts=TABLE] [--only=han] [--rounds=5]" >&2
  exit 2
fi
GESTALT_EXTRAS=peer,benchmark${GESTALT_EXTRAS:+,$GESTALT_EXTRAS}
source "$(dirname "$0")/env.sh"
export PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH}
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
"$python" -m benchmarks.prepare "--papers=$1" "--pdfs=$2" "--out=$scratch/inputs.npz" >&2
"$python" -m benchmarks.run "--inputs=$scratch/inputs.npz" "--pdfs=$2" "${@:3}"
