# @package _global_
study:
  title: "Figure 3.8: what learned DCMs mean"
  quick: algorithm=maddpg_plus prior=none seeds=3 episodes=16000
  thesis: algorithm=maddpg_d2rl seeds=8 episodes=100000 evaluation.trials=[]
  arms:
    JSRL: {runs: algorithm=jsrl, quick: seeds=1 episodes=6400}
    Protocol emergence: {runs: mode=emergence, quick: network.averaging_slots=0}
    Minimal signalling: {runs: V_DCM=2 V_UCM=1, quick: network.averaging_slots=0}
  panels:
    - {kind: meanings}
