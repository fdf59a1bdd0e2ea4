# @package _global_
defaults:
  - override /scenario: contiguous
U: 6
T: 96
study:
  title: "Figure 4.5: scheduling for four objectives"
  # Episodes are four times as long as usual, so a round has a quarter as many.
  quick: >
    algorithm=maddpg_plus prior=none network.averaging_slots=0 seeds=1 episodes=3840 algorithm.round_episodes=128
    evaluation.checks=5 evaluation.trials=[] evaluation.baselines=[pf,alpha_fair]
  thesis: algorithm=maddpg_d2rl seeds=8 episodes=100000 evaluation.trials=[]
  arms:
    objectives:
      runs: reward=geomean,goodput,min,jfi
  baselines: [pf, alpha_fair]
  panels:
    - {kind: bars, y: [goodput_mbps, geomean_mbps, min_mbps, jfi]}
