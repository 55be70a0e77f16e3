#!/usr/bin/env bash
# Rebuilds the ranges that a report compares a draft's structure with:
#   launch/build_ranges.sh ICLR ICML NEURIPS ACL
# Each is a folder or a table of that venue's PDFs. What is read goes to runs/ranges.
set -euo pipefail
if [ $# -ne 4 ]; then
  echo "usage: $0 ICLR ICML NEURIPS ACL" >&2
  exit 2
fi
source "$(dirname "$0")/env.sh"
export PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH}
out=runs/ranges
for venue in iclr icml neurips acl; do
  [ -f "$out/$venue.jsonl" ] || "$python" -m gestalt_jax.main read "$1" "--out=$out/$venue.jsonl"
  shift
done
"$python" -m studies.ship ranges \
  ICLR "ICLR 2025, both submitted and accepted" "$out/iclr.jsonl" \
  ICML "ICML 2025, both submitted and accepted" "$out/icml.jsonl" \
  NeurIPS "NeurIPS 2025, both submitted and accepted" "$out/neurips.jsonl" \
  ACL "the main conference of ACL 2023" "$out/acl.jsonl"
