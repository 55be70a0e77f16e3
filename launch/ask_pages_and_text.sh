#!/usr/bin/env bash
# Do a paper's pages add to its text? --table needs the columns pdf and accepted. It shares the
# ResNet's runs with ask_looks.sh. Flags: see sweep.sh.
source "$(dirname "$0")/sweep.sh"
needs_table
datasets accept

sweep text tfidf
sweep margins resnet18 --config.epochs=4
blend text_and_pages "${finished[@]}"
seeds=${seeds%% *} # one seed for the joint model
sweep joint joint --config.epochs=2 --config.frozen_epochs=0
summarise
