# @package _global_
defaults:
  - override /scenario: contiguous
U: 6
T: 96
scenario: {fading: jakes, rate_spread: 0.8}
study:
  title: "Figure 4.6: vocabulary sizes for scheduling"
  # Episodes are four times as long as usual, so a round has a quarter as many.
  quick: >
    algorithm=maddpg_plus prior=none network.averaging_slots=0 seeds=1 episodes=3840 algorithm.round_episodes=128
    evaluation.checks=5 evaluation.trials=[] evaluation.baselines=[pf,alpha_fair]
  thesis: algorithm=maddpg_d2rl seeds=8 episodes=100000 evaluation.trials=[]
  arms:
    Uplink:
      runs: V_UCM=1,2,4,8,12,16
      quick: V_UCM=1,2,4,8,16
    Downlink:
      runs: V_DCM=1,2,4,8,16,32,37,48
      quick: V_DCM=1,2,4,8,16,37
  baselines: [pf, alpha_fair]
  panels:
    - {kind: lines, x: V_UCM, y: [geomean_mbps], even: true, arms: [Uplink]}
    - {kind: lines, x: V_DCM, y: [geomean_mbps], even: true, arms: [Downlink]}
