# @package _global_
study:
  title: "Figure 3.3: emergence against a hand-made BS"
  quick: algorithm=maddpg_plus prior=none network.averaging_slots=0 seeds=2 episodes=16000
  thesis: algorithm=maddpg_d2rl seeds=8 episodes=100000 evaluation.trials=[]
  arms:
    Protocol emergence:
      runs: mode=emergence tbler=0.1,0.01,0.001,0.0001
    Protocol learning:
      runs: mode=protocol_learning tbler=0.1,0.01,0.001,0.0001
    Channel-access learning:
      runs: mode=access_learning tbler=0.1,0.01,0.001,0.0001
  baselines: [contention_free, pipelined]
  panels:
    - {kind: learning, y: [sdus_per_tti], first: tbler}
    - {kind: lines, x: tbler, y: [sdus_per_tti], even: true}
