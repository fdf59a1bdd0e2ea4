# @package _global_
defaults:
  - optimistic
  - override /reward: own
