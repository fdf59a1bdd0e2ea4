# @package network
# Small networks applied to each UE's row, so that no weight depends on U.

name: set
width: 32  # units in a hidden layer
memory: ${mac.add:1,${mac.mul:2,${control_delay}}}  # frames that a policy reads
averaging_slots: 12.0  # span of a policy's moving average of its frames; 0 keeps to the thesis's inputs and episodes
default_prior: signalling  # the prior that this choice brings, unless you name one
