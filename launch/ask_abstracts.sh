#!/usr/bin/env bash
# Does HAN_ST match TF-IDF on abstracts, and do its tags help? --table needs the columns accepted,
# rating and cohort. Flags: see sweep.sh.
source "$(dirname "$0")/sweep.sh"
needs_table
text=(--config.data.cohort=cohort --config.data.clean=true --config.data.max_characters=4000)
network=("${text[@]}" --config.yearly_weight=0.8 --config.batch_size=64 --config.epochs=2)
network+=(--config.model.embedding_size=50)

datasets rating
sweep tfidf tfidf "${text[@]}"
sweep han_st han_st "${network[@]}"
sweep han han "${network[@]}"
datasets accept
sweep tfidf tfidf "${text[@]}"
sweep han_st han_st "${network[@]}"
summarise
