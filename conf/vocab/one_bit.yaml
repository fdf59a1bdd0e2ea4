# @package _global_
# One bit each way.
V_DCM: 2
V_UCM: 2
