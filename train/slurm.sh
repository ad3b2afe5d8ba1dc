#!/usr/bin/env bash
# One process on each node, which uses all that node's GPUs. Submit with:
#   sbatch train/slurm.sh ghostbusters --opponent chase_total --games 65536 --batch-size 16384 \
#     --replay-size 8388608 --steps 1000000000 --out runs/ghost
# On pre-emption Slurm sends SIGTERM, the run saves, and the requeued job takes it up again.
#SBATCH --job-name=jaxgames
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=16
#SBATCH --time=04:00:00
#SBATCH --signal=TERM@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

first_node=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)
export JAXGAMES_COORDINATOR=$first_node:$((20000 + SLURM_JOB_ID % 10000))
export JAXGAMES_PROCESSES=$SLURM_NTASKS

srun bash -c 'JAXGAMES_PROCESS=$SLURM_PROCID exec jaxgames train "$@" --resume' jaxgames "$@"
