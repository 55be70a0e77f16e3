#!/usr/bin/env bash
# Does the whole paper say more about its citations than its opening, and do tags help on full
# texts? --table needs the columns pdf, citations and cohort. Flags: see sweep.sh.
source "$(dirname "$0")/sweep.sh"
needs_table
datasets citations
within=--config.data.cohort=cohort
network=("$within" --config.model.embedding_size=50 --config.batch_size=16 --config.epochs=3)

sweep opening tfidf "$within" --config.data.max_characters=1500
sweep whole tfidf "$within" --config.data.max_characters=60000
sweep structure structure "$within"
sweep han_st han_st "${network[@]}"
blend blend "${finished[@]}"
sweep han han "${network[@]}"
summarise
