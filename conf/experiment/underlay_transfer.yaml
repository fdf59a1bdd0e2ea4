# @package _global_
# MOS and steps to converge of a newcomer with and without transfer, for DQN and for a table.
defaults:
  - override /scenario: underlay_qoe
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      algorithm: dqn,tabular
      scenario.newcomer: scratch,transfer
study:
  title: "The slides' transfer: a newcomer copies an expert"
  baselines: [exhaustive]
  panels:
    - {kind: bars, y: [objective, steps_to_converge]}
