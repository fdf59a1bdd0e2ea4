# @package _global_
# MAPPO for a scheduler that scales: the BS learns bids for grants, and UEs learn reports.
defaults:
  - _self_
  - /prior: grants
  - /network: bids

episodes: 30_000  # training episodes

algorithm:
  name: knapsack
  round_episodes: 256  # episodes played between updates
  group: 8  # episodes that share their arrivals, channels and block errors
  batch: 1024  # slots in an update
  lr: 0.01  # Adam's learning rate
  discount: 1.0  # discount per slot
  lenient_episodes: 0  # first episodes, over which penalties grow from nothing
  entropy: 0.02  # entropy bonus at the start; it falls tenfold
  clip: 0.2  # share by which a stored choice's probability may move before it stops counting
  listening: 0.0  # bonus for positive listening
  telling: 0.0  # bonus for positive signalling
  bonus_share: 1.0  # share of the budget over which those two bonuses fade to nothing
  # share of a round that is played on cells that keep running; the rest are episodes from empty buffers
  running: ${mac.by:reward,{delay:1.0,else:0.5}}
  running_discount: 0.75  # discount per slot on those cells
  growth_share: 0.0  # share of the budget over which the cell's UEs are doubled, from about four up to U
  fewest_ues: null  # draw each round's UEs from this many up to U (null: always U)
  lightest_load: 1.0  # draw each round's load from this share of the cell's up to all of it
  passes: 1  # passes over each round
  gae: 0.6  # lambda of the generalised advantage estimate
