#!/usr/bin/env bash
# The best recipe from text alone: TF-IDF of style and a tuned encoder, blended. The result is the
# run OUT/TASK/blend, which is then compared with its members and with plain TF-IDF.
#   --table=FILE
#   --task=accept      or citations
#   --pretrain=FILE    a table of citations, from which one more encoder starts
#   --glove=FILE       50-wide vectors, or "hub", with which a BiLSTM joins the blend
# Other flags: see sweep.sh. Each of the --seeds (by default only 0) adds encoders to the blend.
set -euo pipefail
task=accept pretrain='' glove='' others=(--out=runs/best --seeds=0)
own_flags='[--task=accept|citations] [--pretrain=FILE] [--glove=FILE] '
for argument in "$@"; do
  case $argument in
    --task=*) task=${argument#*=} ;;
    --pretrain=*) pretrain=${argument#*=} ;;
    --glove=*) glove=${argument#*=} ;;
    *) others+=("$argument") ;;
  esac
done
source "$(dirname "$0")/sweep.sh" "${others[@]}"
if [ -z "$table" ] || [[ $task != accept && $task != citations ]]; then
  echo "error: this needs --table=FILE, and a --task of accept or citations" >&2
  exit 2
fi
datasets "$task"

tuned=(--config.model.unfrozen_layers=1 --config.epochs=3)
sweep tfidf tfidf
sweep style tfidf --config.model.style=true
sweep encoder encoder "${tuned[@]}"
if [ -n "$pretrain" ]; then
  gestalt --config=encoder:citations "${tuned[@]}" ${overrides[@]+"${overrides[@]}"} \
    --config.epochs=1 "--config.data.path=$pretrain" "--config.data.exclude=$table" \
    "--workdir=$out/pretraining" >&2
  sweep pretrained encoder "${tuned[@]}" "--config.start_from=$out/pretraining"
fi
if [ -n "$glove" ]; then
  overrides=() # they are the encoders'
  sweep bilstm bilstm "--config.data.glove=$glove" --config.model.embedding_size=50 \
    --config.epochs=3 --config.regression_loss=mse
fi
blend blend "${finished[@]}"
summarise
