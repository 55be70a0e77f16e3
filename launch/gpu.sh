#!/usr/bin/env bash
# Everything that needs an NVIDIA GPU: launch/gpu.sh PAPERS PDFS [OUT]
# It runs the tests, times every network beside PyTorch, and trains the papers' configs at full
# size. PAPERS and PDFS are as for benchmark.sh. Set S2ORC and CVPG to those datasets' folders, or
# they are left out. OUT/results.md gets each step's table, or the name of its log if it fails.
# The GANs come last and take days. The same command resumes the training.
set -euo pipefail
if [ $# -lt 2 ]; then
  echo "usage: [S2ORC=DIR] [CVPG=DIR] $0 PAPERS PDFS [OUT]" >&2
  exit 2
fi
export GESTALT_EXTRAS=cuda,dev,peer,benchmark${GESTALT_EXTRAS:+,$GESTALT_EXTRAS}
source "$(dirname "$0")/env.sh"
export XLA_PYTHON_CLIENT_PREALLOCATE=false # several processes share the GPU
if ! "$python" -c 'import jax, sys; sys.exit(jax.default_backend() != "gpu")' 2>/dev/null; then
  echo "error: JAX finds no GPU; for the CPU's figures run launch/benchmark.sh" >&2
  exit 1
fi
out=${3:-runs/gpu}
mkdir -p "$out"
: >"$out/results.md"
failed=0

# step NAME LINES COMMAND...: the last LINES of what it prints are its result.
step() {
  local start=$SECONDS
  echo "$1: see $out/$1.log" >&2
  if "${@:3}" >"$out/$1.txt" 2>"$out/$1.log"; then
    printf '## %s (%d s)\n\n%s\n\n' "$1" $((SECONDS - start)) "$(tail -n "$2" "$out/$1.txt")"
  else
    failed=1
    printf '## %s\n\nFailed: see %s.log and %s.txt.\n\n' "$1" "$1" "$1"
  fi >>"$out/results.md"
}

study=("--out=$out/paper" --format=markdown)
step tests 1 "$root/launch/test.sh" --all
step speed +1 "$root/launch/benchmark.sh" "$1" "$2"
step peerread +1 "$root/launch/table_acceptance.sh" "${study[@]}"
if [ -n "${S2ORC:-}" ]; then
  step s2orc +1 "$root/launch/table_citations.sh" "${study[@]}" "--config.data.path=$S2ORC"
else
  printf 'S2ORC was left out, since no folder was given.\n\n' >>"$out/results.md"
fi
if [ -n "${CVPG:-}" ]; then
  for model in resnet18 cyclegan progan; do
    step $model 30 "$root/launch/multi_gpu.sh" "--config=$model:cvpg" "--config.data.path=$CVPG" \
      "--workdir=$out/$model"
  done
else
  printf 'CVPG was left out, since no folder was given.\n\n' >>"$out/results.md"
fi
cat "$out/results.md"
exit $failed
