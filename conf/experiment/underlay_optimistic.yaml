# @package _global_
# The optimistic learner beside the reference, for 2 to 4 users and both rewards.
defaults:
  - override /scenario: underlay_power
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      U: 2,3,4
      variant: reference,falling,optimistic,own,optimistic_own
study:
  title: "Not in the slides: an optimistic learner, more users"
  panels:
    - {kind: bars, y: [relative_difference, optimal], split: U}
