# @package mode
# The BS is the thesis's baseline; UEs learn their access and their signalling.

name: protocol_learning
default_prior: signalling  # the prior that this choice brings, unless you name one
