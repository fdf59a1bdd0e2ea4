# @package _global_
# The phased learner with its defaults.
algorithm: {name: dqn_phased}
