#!/usr/bin/env bash
# Do a paper's looks tell its fate, and what does the network use? --table needs the columns pdf
# and accepted. Flags: see sweep.sh.
source "$(dirname "$0")/sweep.sh"
needs_table
datasets accept

sweep structure structure
sweep margins resnet18 --config.epochs=4
seeds=${seeds%% *} # one seed for the rest
sweep by_page resnet18 --config.epochs=4 --config.model.by_page=True
sweep full_size resnet18 --config.epochs=3 --config.data.size=680 --config.data.height=440
sweep banner resnet18 --config.epochs=4 --config.data.mask=banner
sweep unmasked resnet18 --config.epochs=4 --config.data.mask=none
summarise
benchmark page_counts "$table" "${finished[@]}"
