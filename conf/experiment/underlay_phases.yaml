# @package _global_
# Phased against standard DQN over time, with constant and with falling exploration.
defaults:
  - override /scenario: underlay_power
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      algorithm.falling: false,true
      algorithm: dqn_phased,dqn
study:
  title: "The slides' curves: phased against standard DQN"
  panels:
    - {kind: learning, y: [optimal], split: algorithm.falling}
