# @package _global_
study:
  title: "Table 3.3: profiles of protocols on one channel"
  quick: algorithm=maddpg_plus prior=none seeds=3 episodes=16000
  thesis: algorithm=maddpg_d2rl seeds=8 episodes=100000 evaluation.trials=[]
  arms:
    Protocol emergence: {runs: mode=emergence, quick: network.averaging_slots=0}
    Protocol learning: {runs: mode=protocol_learning, quick: network.averaging_slots=0}
    Channel-access learning: {runs: mode=access_learning, quick: network.averaging_slots=0}
    MADDPG: {runs: algorithm=maddpg, quick: seeds=1 episodes=6400}
    D2RL: {runs: algorithm=maddpg_d2rl, quick: seeds=1 episodes=6400}
    JSRL: {runs: algorithm=jsrl, quick: seeds=1 episodes=6400}
    D2RL-EE: {runs: algorithm=maddpg_d2rl reward.collision_penalty=1, quick: seeds=1 episodes=6400}
    D2RL-MS: {runs: algorithm=maddpg_d2rl V_DCM=2 V_UCM=1, quick: seeds=1 episodes=6400}
  baselines: [contention_free, contention_based, pipelined]
  panels:
    - kind: table
      y: [sdus_per_tti, collision_rate, received_delay_ttis, energy_efficiency, reliability, overhead_bits, ir_bits, ic_bits]
  # M. P. Mota, Protocol Emergence with Multi-Agent Reinforcement Learning, 2024, Table 3.3: the best of 8 seeds.
  source: thesis
  published:
    Protocol emergence:
      {sdus_per_tti: 0.52, collision_rate: 0.05, received_delay_ttis: 2.8, energy_efficiency: 0.76,
       reliability: 0.9998, overhead_bits: 3, ir_bits: 1.01, ic_bits: 0.4}
    Protocol learning:
      {sdus_per_tti: 0.5, collision_rate: 0.02, received_delay_ttis: 3.18, energy_efficiency: 0.84,
       reliability: 1, overhead_bits: 3, ir_bits: 1.85, ic_bits: 0.7}
    Channel-access learning:
      {sdus_per_tti: 0.46, collision_rate: 0.04, received_delay_ttis: 3.45, energy_efficiency: 0.62,
       reliability: 0.9985, overhead_bits: 3, ir_bits: 1.93, ic_bits: 0.51}
    MADDPG:
      {sdus_per_tti: 0.49, collision_rate: 0.09, received_delay_ttis: 3.14, energy_efficiency: 0.68,
       reliability: 1, overhead_bits: 3, ir_bits: 0.64, ic_bits: 0.41}
    D2RL:
      {sdus_per_tti: 0.52, collision_rate: 0.05, received_delay_ttis: 2.8, energy_efficiency: 0.76,
       reliability: 0.9998, overhead_bits: 3, ir_bits: 1.01, ic_bits: 0.4}
    JSRL:
      {sdus_per_tti: 0.53, collision_rate: 0.03, received_delay_ttis: 2.72, energy_efficiency: 0.83,
       reliability: 0.9998, overhead_bits: 3, ir_bits: 0.87, ic_bits: 0.45}
    D2RL-EE:
      {sdus_per_tti: 0.5, collision_rate: 0, received_delay_ttis: 3.13, energy_efficiency: 0.9,
       reliability: 0.9999, overhead_bits: 3, ir_bits: 1.49, ic_bits: 0.49}
    D2RL-MS:
      {sdus_per_tti: 0.5, collision_rate: 0.05, received_delay_ttis: 3.07, energy_efficiency: 0.77,
       reliability: 0.9999, overhead_bits: 1, ir_bits: 0, ic_bits: 0.36}
    contention_free:
      {sdus_per_tti: 0.44, collision_rate: 0, received_delay_ttis: 4.47, energy_efficiency: 0.9,
       reliability: 1, overhead_bits: 3, ir_bits: 1.95, ic_bits: 0.8}
    contention_based:
      {sdus_per_tti: 0.29, collision_rate: 0.25, received_delay_ttis: 5.08, energy_efficiency: 0.34,
       reliability: 1, overhead_bits: 1, ir_bits: 0, ic_bits: 0.37}
