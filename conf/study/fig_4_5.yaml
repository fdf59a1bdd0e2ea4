# @package _global_
defaults:
  - override /scenario: contiguous
U: 6
T: 96
study:
  title: "Figure 4.5: scheduling for four objectives"
  quick: algorithm=maddpg_plus prior=signalling network.averaging_slots=0 seeds=2 episodes=5120
  thesis: algorithm=maddpg_d2rl seeds=8 episodes=100000 evaluation.trials=[]
  arms:
    objectives:
      runs: reward=geomean,goodput,min,jfi
  baselines: [pf, alpha_fair]
  panels:
    - {kind: bars, y: [goodput_mbps, geomean_mbps, min_mbps, jfi]}
