#!/usr/bin/env bash
# Do a paper's looks tell its fate, and what does the network use? --table needs the columns pdf
# and accepted. Flags: see sweep.sh.
source "$(dirname "$0")/sweep.sh"
needs_table
datasets accept

sweep structure structure
sweep margins resnet18 --config.epochs=4
seeds=${seeds%% *} # one seed for the other masks
sweep banner resnet18 --config.epochs=4 --config.data.mask=banner
sweep unmasked resnet18 --config.epochs=4 --config.data.mask=none
summarise
PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH} "$python" -m benchmarks.page_counts "$table" "${finished[@]}"
