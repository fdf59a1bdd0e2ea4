# @package _global_
defaults:
  - override /scenario: contiguous
study:
  title: "Figure 4.3: scheduling under more traffic"
  quick: >
    algorithm=maddpg_plus prior=none network.averaging_slots=0 seeds=1 episodes=15000
    evaluation.checks=5 evaluation.trials=[] evaluation.baselines=[pf,alpha_fair]
  thesis: algorithm=maddpg_d2rl seeds=8 episodes=100000 evaluation.trials=[]
  arms:
    traffic:
      runs: p_a=0.15,0.3,0.6 density=0.25,0.5,0.75,1,1.25,1.5
      quick: density=0.5,1,1.5
  baselines: [pf, alpha_fair]
  panels:
    - {kind: lines, x: density, y: [geomean_mbps], split: p_a}
