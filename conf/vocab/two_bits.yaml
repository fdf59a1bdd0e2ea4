# @package _global_
# Two bits each way.
V_DCM: 4
V_UCM: 4
