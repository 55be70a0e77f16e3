#!/usr/bin/env bash
# From the checkout: sbatch --nodes=2 launch/slurm.sh --config=resnet18:cvpg --workdir=/shared/run
# One task for each GPU. A requeued or resubmitted job resumes from its latest checkpoint.
#SBATCH --job-name=gestalt
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --requeue
set -euo pipefail
GESTALT_EXTRAS=cuda${GESTALT_EXTRAS:+,$GESTALT_EXTRAS}
source "${SLURM_SUBMIT_DIR:?submit this script with sbatch}/launch/env.sh"
export GESTALT_COORDINATOR=auto JAX_PLATFORMS=${JAX_PLATFORMS:-cuda,cpu}
# In some versions of Slurm, srun does not inherit --cpus-per-task, and each task gets one core.
exec srun --kill-on-bad-exit=1 "--cpus-per-task=${SLURM_CPUS_PER_TASK:-1}" \
  "$python" -m gestalt_jax.main "$@"
