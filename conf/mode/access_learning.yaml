# @package mode
# All signalling is the thesis's baseline's; UEs learn channel access alone.

name: access_learning
default_prior: signalling  # the prior that this choice brings, unless you name one
