#!/usr/bin/env bash
# Structure-Tags, Table 7: no tags, two tags and three. Flags: see sweep.sh.
source "$(dirname "$0")/sweep.sh"
datasets accept peerread_ai peerread_cl peerread_lg
sweep han han
sweep two_tags han_st --config.data.tags=2
sweep han_st han_st
summarise
