# @package _global_
# The eight rows of the published table on uncoordinated deep Q-learning. Each is a file in conf/variant/.
defaults:
  - override /scenario: underlay_power
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      variant: reference,dqn_refresh_1,dqn_refresh_60,refresh_1,refresh_60,batch_120,batch_30,own
