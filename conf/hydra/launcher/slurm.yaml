# One SLURM array task per job. Needs the `slurm` extra. Add your site's keys on the command line:
#   hydra/launcher=slurm hydra.launcher.partition=cpu hydra.launcher.account=mine
defaults:
  - submitit_slurm

name: emergentmac
cpus_per_task: 1
mem_gb: 4
timeout_min: 240
# This long before its time limit, a job saves and requeues itself, at most `max_num_timeout` times.
signal_delay_s: 120
max_num_timeout: 20
