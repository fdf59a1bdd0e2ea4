# @package _global_
defaults:
  - reference
  - override /reward: own
