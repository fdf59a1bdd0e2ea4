# @package _global_
# UEs transmit on a run of adjacent resource blocks (thesis, chapter 4).
defaults:
  - base/grid

V_DCM: ${mac.runs:${M}}  # downlink control symbols: one per action

scenario:
  name: contiguous
