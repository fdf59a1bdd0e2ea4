# @package _global_
# Secondary users pick a power for the most throughput that the primary can bear.
defaults:
  - base/underlay
  - /reward: shared
  - /algorithm: safe

episodes: 150_000  # steps

scenario:
  name: underlay_power
  lowest_dbm: -10.0  # the lowest power
  limit: 0.05  # the primary's limit: the share of its throughput that it may lose
  primary_link_m: 100.0  # greatest length of the primary's link
  link_m: 50.0  # greatest length of a secondary link
  nearest_m: 100.0  # least distance of a secondary transmitter from the primary's
  farthest_m: 400.0  # greatest such distance
  reward_scale: 0.1  # reward per bit/s/Hz
