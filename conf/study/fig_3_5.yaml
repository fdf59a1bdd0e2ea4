# @package _global_
study:
  title: "Figure 3.5: vocabulary sizes on one channel"
  quick: algorithm=maddpg_plus prior=none network.averaging_slots=0 seeds=2 episodes=16000
  thesis: algorithm=maddpg_d2rl seeds=8 episodes=100000 evaluation.trials=[]
  arms:
    grid:
      runs: V_DCM=1,2,3,4 V_UCM=1,2,3
  baselines: [contention_free, pipelined]
  panels:
    - {kind: heatmap, x: V_DCM, down: V_UCM, y: [sdus_per_tti, received_delay_ttis]}
