#!/usr/bin/env bash
# Structure-Tags, Table 9: every model on S2ORC's citations. Flags: see sweep.sh.
source "$(dirname "$0")/sweep.sh"
datasets citations s2orc
for model in tfidf awe bilstm han han_st; do sweep $model $model; done
summarise
