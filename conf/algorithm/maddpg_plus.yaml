# @package _global_
# MADDPG+, the default learner. From scratch, the network's file changes some values below.
defaults:
  - _self_
  - /prior: none
  - /network: ${mac.by:prior,{none:${mac.by:mode,{emergence:${scratch_network},else:grounded}},else:set}}

algorithm:
  name: maddpg_plus
  round_episodes: 256  # episodes played between updates
  group: 8  # episodes that share their arrivals, channels and block errors
  batch: 1024  # slots in an update
  lr: 0.01  # Adam's learning rate
  discount: ${mac.by:scenario,{slotted:0.95,else:0.97}}  # discount per slot
  lenient_episodes: 0  # first episodes, over which penalties grow from nothing
  # updates after each round, at T=24; scales with T. They pass over that round, and then sample the whole buffer
  updates: ${mac.ceil:${mac.div:${mac.mul:${mac.by:network,{set:24,else:28}},${.round_episodes}},${.batch}}}
  replay_episodes: ${mac.mul:${mac.by:network,{set:1,else:4}},${.round_episodes}}  # episodes that the replay buffer holds
  tau: 0.2  # share by which the target networks move in an update
  # entropy bonus at the start; it falls tenfold
  entropy: ${mac.by:scenario,{slotted:${mac.mul:0.02,${mac.min:1,${mac.div:4,${U}}}},else:0.2}}
  clip: 0.2  # share by which a stored choice's probability may move before it stops counting
  listening: 0.0  # bonus for positive listening
  telling: 0.0  # bonus for positive signalling
  bonus_share: 1.0  # share of the budget over which those two bonuses fade to nothing
  # share of a round that is played on cells that keep running; the rest are episodes from empty buffers
  running: 0.5
  running_discount: 0.9  # discount per slot on those cells
  growth_share: 0.0  # share of the budget over which the cell's UEs are doubled, from about four up to U
  fewest_ues: null  # draw each round's UEs from this many up to U (null: always U)
  lightest_load: 1.0  # draw each round's load from this share of the cell's up to all of it
  steps: ${mac.by:network,{planner:2.5,else:3.5}}  # mean length of a TD(lambda) return, in slots
  warmup: 6  # first updates, which train the critic alone
  advantage_weight: 1.0  # weight of the critic's advantages against its values
  # actors see advantages over their spread in the batch, as MAPPO's do
  normalise: ${mac.by:network,{set:false,else:true}}
  difference_share: ${mac.by:network,{planner:0.99,grounded:0.5,else:0.0}}  # share of the critic's loss that is on differences within a group, as advantages are
