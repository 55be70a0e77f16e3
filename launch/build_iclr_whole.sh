#!/usr/bin/env bash
# Rebuilds builtin:iclr's model of whole papers:
#   launch/build_iclr_whole.sh SUBMITTED REVISED RECENT [OUT]
# SUBMITTED is a table with file, cohort, accepted, rating and weight. REVISED (.jsonl.xz) has more
# bodies, with cohort and rating. RECENT has the pdf of recent submissions, and whether each is
# anonymous. It replaces gestalt_jax/shipped/iclr/whole, and prints the figures for the card.
set -euo pipefail
if [ $# -lt 3 ]; then
  echo "usage: $0 SUBMITTED REVISED RECENT [OUT]" >&2
  exit 2
fi
source "$(dirname "$0")/env.sh"
export PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH}
out=${4:-runs/iclr_whole}
[ -f "$out/papers.jsonl" ] || "$python" -m benchmarks.whole_table "$1" "$2" "$out/papers.jsonl"

left_out() {
  "$python" -m gestalt_jax.main "--workdir=$out/$1" "--config.data.path=$out/papers.jsonl" \
    --config.data.cohort=cohort --config.data.weight=weight "--config.hold_out=ICLR 20??" "${@:2}" >&2
}
train() {
  left_out "$1" --config=whole:accept --config.also=rating --config.model.resamples=0 "${@:2}"
}
train model
"$python" -m studies.ship_whole "$out/model" "$3" iclr \
  "whole ICLR submissions of 2018–2022, and calibrated for 2025"

# What the card compares it with.
train words_alone --config.model.measure_scale=1e-6
train iclr_alone --config.also_only_weight=1e-6
left_out tfidf --config=tfidf:accept --config.data.max_characters=60000
"$python" -m benchmarks.whole_card "$out"/{model,words_alone,iclr_alone,tfidf}
