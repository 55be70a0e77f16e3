#!/usr/bin/env bash
# Can GANs draw a good-looking paper, and improve a bad one? --table needs the columns pdf and
# accepted. It shares the ResNet's runs with ask_looks.sh. Flags: see sweep.sh.
source "$(dirname "$0")/sweep.sh"
needs_table
datasets accept

sweep margins resnet18 --config.epochs=4
judges=("${finished[@]}")
seeds=${seeds%% *} # one seed for the GANs
sweep generator progan --config.data.size=128 --config.model.channel_base=512 \
  --config.model.max_channels=64 --config.images=88000 --config.epochs_per_phase=2 \
  --config.learning_rate=0.004
sweep translator cyclegan
benchmark translations "$out/accept/translator-seed$seeds" "${judges[@]}"
