#!/bin/bash
# usage: sbatch --nodes=N disk.sbatch TARGET [LOCKSTEP_OPTION...]
# Measures TARGET from every node of the job, and saves the result beside the job's output.
#SBATCH --job-name=lockstep
#SBATCH --exclusive
# That grants all of the CPUs, and this all of the memory.
#SBATCH --mem=0
set -euo pipefail
exec lockstep disk "$@" --launch slurm --json "lockstep-$SLURM_JOB_ID.json"
