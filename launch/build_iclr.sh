#!/usr/bin/env bash
# Rebuilds builtin:iclr: launch/build_iclr.sh TABLE [FINAL_TEXTS] [--out=runs/iclr]
# TABLE has title, abstract, accepted, rating, cohort, area and split. FINAL_TEXTS has the ids and
# texts of test papers as they stood after their decisions, with which the leak is measured.
# It replaces the files in gestalt_jax/shipped/iclr, and prints the figures for the card there.
set -euo pipefail
out=runs/iclr tables=()
for argument in "$@"; do
  case $argument in
    --out=*) out=${argument#*=} ;;
    -*) tables=() && break ;;
    *) tables+=("$argument") ;;
  esac
done
if [ ${#tables[@]} -lt 1 ] || [ ${#tables[@]} -gt 2 ]; then
  echo "usage: $0 TABLE [FINAL_TEXTS] [--out=runs/iclr]" >&2
  exit 2
fi
source "$(dirname "$0")/env.sh"
export PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH}

train() {
  "$python" -m gestalt_jax.main "--workdir=$out/$1" "${@:2}" "--config.data.path=${tables[0]}" \
    --config.data.cohort=cohort --config.data.max_characters=4000 >&2
}
train model --config=ngram:accept --config.also=rating
"$python" -m studies.ship model "$out/model" iclr "ICLR 2017–2026"

# What the card compares it with.
train uncleaned --config=ngram:accept --config.also=rating --config.data.clean=false
train tfidf_accept --config=tfidf:accept
train tfidf_rating --config=tfidf:rating
"$python" -m benchmarks.iclr_card "$out" "${tables[@]}"
