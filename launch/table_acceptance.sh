#!/usr/bin/env bash
# Structure-Tags, Tables 5 and 6: every model on PeerRead's three domains. Flags: see sweep.sh.
source "$(dirname "$0")/sweep.sh"
datasets accept peerread_ai peerread_cl peerread_lg
for model in tfidf awe bilstm han han_st; do sweep $model $model; done
summarise
