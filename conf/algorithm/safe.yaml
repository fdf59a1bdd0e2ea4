# @package _global_
# Safe experimentation, which caps the steps that break the primary's limit (underlay_power, reward=shared).

algorithm:
  name: safe
  batch: 60  # steps in an update
  epsilon: 0.75  # probability of an experiment: a random action
  violation_cap: 0.04  # greatest share of the steps so far that may have broken the primary's limit
