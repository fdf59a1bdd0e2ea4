# @package _global_
defaults:
  - override /scenario: contiguous
study:
  title: "Figure 4.4: scheduling more RBs, and more UEs"
  quick: algorithm=maddpg_plus prior=signalling network.averaging_slots=0 seeds=2 episodes=12000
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
