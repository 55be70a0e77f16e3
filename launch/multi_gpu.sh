#!/usr/bin/env bash
# Trains on all of this machine's NVIDIA GPUs, or those in CUDA_VISIBLE_DEVICES.
# To span hosts without a scheduler, run it on each with the same arguments, a workdir that all
# can reach, and GESTALT_COORDINATOR=host0:port GESTALT_PROCESSES=N GESTALT_PROCESS=0..N-1.
set -euo pipefail
GESTALT_EXTRAS=cuda${GESTALT_EXTRAS:+,$GESTALT_EXTRAS}
source "$(dirname "$0")/env.sh"
export JAX_PLATFORMS=${JAX_PLATFORMS:-cuda,cpu} # gestalt stops unless the first has a device
exec "$python" -m gestalt_jax.main "$@"
