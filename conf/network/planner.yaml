# @package _global_
# Plan, then speak: the BS shares out the band, and learns from scratch which symbol brings each grant about.

episodes: 60_000  # training episodes

network:
  name: planner
  width: 32  # units in a hidden layer
  memory: ${mac.mul:2,${control_delay}}  # frames that a policy reads
  averaging_slots: 12.0  # span of a policy's moving average of its frames; 0 keeps to the thesis's inputs and episodes
  gain: 60.0  # how much faster a UE learns what goes with each symbol than the rest
  # semi-persistent DCMs, where silence means no change: if messages are dear, and never lost
  standing: ${mac.by:cbler,{0.0:${mac.positive:${mac.add:${kappa},-0.1}},else:false}}
  stay: 40.0  # bias to keeping a semi-persistent grant, per block's worth that a message costs

algorithm:
  round_episodes: 512  # episodes played between updates
  discount: 1.0  # discount per slot
  lr: 0.007  # Adam's learning rate
  running_discount: 0.85  # discount per slot on the cells that keep running
  entropy: 0.02  # entropy bonus at the start; it falls tenfold
  listening: 1.0  # bonus for positive listening
  telling: 0.2  # bonus for positive signalling
