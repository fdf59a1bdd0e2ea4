# @package _global_
# No signalling in either direction.
V_DCM: 1
V_UCM: 1
