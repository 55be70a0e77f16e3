#!/usr/bin/env bash
# Structure-Tags, Table 4: a cut-off in characters against one in sentences. Flags: see sweep.sh.
source "$(dirname "$0")/sweep.sh"
datasets accept peerread_ai peerread_cl peerread_lg
sweep han_st han_st
sweep by_sentences han_st --config.data.cutoff=sentences
summarise
