# @package algorithm
name: dqn_phased
