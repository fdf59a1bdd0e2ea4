# The budget, the seeds, the hardware and where a command writes.

# Every default is in this folder. A scenario chooses its reward and its learner, and a learner its network and prior.
# docs/configuration.md has each key's limits, and the `mac.` resolvers that derive one value from others.
defaults:
  - hydra/emergentmac@_global_
  - _self_
  - scenario: slotted
  - logger: wandb
  - callbacks: null
  - implied: null  # filled in for you: a choice's default_algorithm, a plug-in's defaults, or a stored run's values
  - vocab: null
  - experiment: null
  - optional experiment/by_scenario: ${experiment}_${scenario}  # what a preset changes for one scenario

episodes: 40_000  # training episodes; in the underlay scenarios, steps
seed: 0  # the first seed
seeds: 1  # protocols to train, from consecutive seeds; the fittest is `learned`
init: null  # a run whose protocol is the starting point
device: cpu  # torch device: cpu, cuda, cuda:N or mps
threads: 1  # torch threads in a job
memory_gb: 8.0  # a job that would need more memory than this is refused

out: null  # the folder to write (null: a new one under runs/)
workers: null  # jobs at once in a multirun (null: cores / threads)
callbacks: {}  # further Lightning callbacks by name, each with its _target_
loggers: {}  # further Lightning loggers, likewise
