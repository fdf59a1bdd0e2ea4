# @package _global_
study:
  title: "Figure 3.6: coordination, goodput and collisions"
  quick: algorithm=maddpg_plus prior=none seeds=3 episodes=16000
  thesis: algorithm=maddpg_d2rl seeds=8 episodes=100000 evaluation.trials=[]
  arms:
    Protocol emergence: {runs: mode=emergence, quick: network.averaging_slots=0}
    Protocol learning: {runs: mode=protocol_learning, quick: network.averaging_slots=0}
    Channel-access learning: {runs: mode=access_learning, quick: network.averaging_slots=0}
    MADDPG: {runs: algorithm=maddpg, quick: seeds=1 episodes=6400}
    JSRL: {runs: algorithm=jsrl, quick: seeds=1 episodes=6400}
    Collision penalty: {runs: reward.collision_penalty=1, quick: network.averaging_slots=0}
  baselines: [contention_free, contention_based, pipelined]
  panels:
    - {kind: scatter, x: ic_bits, y: [ir_bits, sdus_per_tti, collision_rate]}
