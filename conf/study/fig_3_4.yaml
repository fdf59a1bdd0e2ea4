# @package _global_
p_a: ${mac.by:U,{2:0.33,else:0.16}}
study:
  title: "Figure 3.4: the thesis's three learners"
  quick: seeds=1 episodes=6400
  thesis: seeds=8 episodes=100000 evaluation.trials=[]
  arms:
    learners:
      runs: U=2,4 algorithm=maddpg,maddpg_d2rl,jsrl
  baselines: [contention_free, contention_based, pipelined]
  panels:
    - {kind: learning, y: [sdus_per_tti], split: U}
