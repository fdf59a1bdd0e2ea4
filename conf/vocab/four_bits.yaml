# @package _global_
# Four bits each way.
V_DCM: 16
V_UCM: 16
