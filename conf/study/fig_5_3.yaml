# @package _global_
defaults:
  - override /scenario: bitmap
study:
  title: "Figure 5.3: the price of signalling"
  quick: >
    algorithm=maddpg_plus prior=none network.averaging_slots=0 seeds=1 episodes=15000
    evaluation.checks=5 evaluation.trials=[] evaluation.baselines=[pf,alpha_fair,static]
  thesis: algorithm=maddpg_d2rl seeds=8 episodes=100000 evaluation.trials=[]
  arms:
    Intermittent:
      runs: kappa=0,0.02,0.05,0.1,0.2,0.5
    Persistent:
      runs: scenario.gating=false
  baselines: [pf, alpha_fair, static]
  panels:
    - {kind: lines, x: kappa, y: [geomean_mbps, control_kbps, collision_rate], even: true}
