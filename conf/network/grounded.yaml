# @package _global_
# Set networks for learning from scratch: symbols take their features from their use.

episodes: 100_000  # from scratch takes longer

network:
  name: grounded
  width: 32  # units in a hidden layer
  memory: ${mac.add:1,${mac.mul:2,${control_delay}}}  # frames that a policy reads
  averaging_slots: 12.0  # span of a policy's moving average of its frames; 0 keeps to the thesis's inputs and episodes
  gain: 20.0  # how much faster a UE learns what goes with each symbol than the rest
  overlap_gain: 60.0  # the same for the BS's logit bias on DCMs that share resources
  priorities: ${mac.by:scenario,{grid:false,else:true}}  # UEs compete for a grant by a learned priority

# Learning from scratch changes these values of the learner. A grid has many more symbols to sort out, so its
# advantages need less noise, and its bonuses longer. Beside a hand-made BS, which has a language, they are off.
algorithm:
  round_episodes: 512  # episodes played between updates
  discount: ${mac.by:scenario,{slotted:0.98,else:0.97}}  # discount per slot
  growth_share: 0.4  # share of the budget over which the cell's UEs are doubled, from about four up to U
  entropy: ${mac.round:${mac.div:0.6,${U}},3}  # shrinks as each UE's part of the advantage does
  group: ${mac.by:scenario,{grid:32,else:16}}  # episodes that share their arrivals, channels and block errors
  bonus_share: ${mac.by:scenario,{grid:1.0,else:0.7}}  # share of the budget over which the two bonuses fade
  listening: ${mac.by:mode,{emergence:1.0,else:0.0}}  # bonus for positive listening
  telling: ${mac.by:mode,{emergence:0.2,else:0.0}}  # bonus for positive signalling
  lenient_episodes: 4000  # first episodes, over which penalties grow from nothing
