# @package _global_
# UEs transmit on any set of RB groups, and messages may go unsent (thesis, chapter 5).
defaults:
  - base/grid

p_a: 0.3  # probability that a UE gets an SDU in a slot
V_DCM: ${mac.bitmaps:${M},${scenario.first_rb},${scenario.rbg_size}}  # downlink control symbols: one per action
M: 4  # resource blocks (RBs)

scenario:
  name: bitmap
  gating: true  # nodes may leave a message unsent
  first_rb: 0  # where the band starts in the carrier, to which RB groups align
  rbg_configuration: null  # take the group size from this row of the 3GPP table
  rbg_size: ${mac.rbg_size:${M},${.rbg_configuration}}  # RBs in a group: 1, or from that table
  p_a_ref: 0.3  # the p_a at which SDUs of the default size just fill the grid
