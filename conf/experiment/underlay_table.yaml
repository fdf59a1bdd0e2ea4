# @package _global_
# The eight rows of the published table on uncoordinated deep Q-learning. Each is a file in conf/variant/.
defaults:
  - override /scenario: underlay_power
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      variant: reference,dqn_refresh_1,dqn_refresh_60,refresh_1,refresh_60,batch_120,batch_30,own
study:
  title: "The slides' table: uncoordinated deep Q-learning"
  panels:
    - {kind: bars, y: [relative_difference, optimal, phases_to_converge]}
  # F. Shah-Mohammadi and A. Kwasinski, Machine Learning as Enabler for Cross-Layer Resource Allocation (slides).
  source: slides
  published:
    variant=reference: {relative_difference: 0.0249, optimal: 0.69, phases_to_converge: 33.62}
    variant=dqn_refresh_1: {relative_difference: 0.0945, optimal: 0.56}
    variant=dqn_refresh_60: {relative_difference: 0.0744, optimal: 0.55}
    variant=refresh_1: {relative_difference: 0.0331, optimal: 0.66, phases_to_converge: 35.18}
    variant=refresh_60: {relative_difference: 0.0096, optimal: 0.72, phases_to_converge: 33.42}
    variant=batch_120: {relative_difference: 0.0375, optimal: 0.67, phases_to_converge: 35.6}
    variant=batch_30: {relative_difference: 0.0241, optimal: 0.69, phases_to_converge: 36.35}
    variant=own: {relative_difference: 0.0411, optimal: 0.70, phases_to_converge: 32.01}
