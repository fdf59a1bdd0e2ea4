# @package _global_
defaults:
  - override /scenario: contiguous
study:
  title: "Figure 4.4: scheduling more RBs, and more UEs"
  quick: >
    algorithm=maddpg_plus prior=none network.averaging_slots=0 seeds=1 episodes=15000
    evaluation.checks=5 evaluation.trials=[] evaluation.baselines=[pf,alpha_fair]
  thesis: algorithm=maddpg_d2rl seeds=8 episodes=100000 evaluation.trials=[]
  arms:
    RBs:
      runs: M=2,4,6,8,10,12
      quick: M=2,4,8,12
    UEs:
      runs: U=2,4,6,8
  baselines: [pf, alpha_fair]
  panels:
    - {kind: lines, x: M, y: [geomean_mbps, objective], arms: [RBs]}
    - {kind: lines, x: U, y: [geomean_mbps, objective], arms: [UEs]}
