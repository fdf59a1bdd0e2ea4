# @package _global_
# One bit down, nothing up.
V_DCM: 2
V_UCM: 1
