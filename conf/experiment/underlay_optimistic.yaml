# @package _global_
# Our two learners beside the slides', for 2 to 4 users.
defaults:
  - override /scenario: underlay_power
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      U: 2,3,4
      variant: safe,optimistic,reference,own
study:
  title: "Not in the slides: safe and optimistic learners"
  panels:
    - {kind: bars, y: [optimal, learning_violation_rate], split: U}
