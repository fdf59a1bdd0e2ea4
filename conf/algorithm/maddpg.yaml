# @package _global_
# MADDPG as the thesis states it, from scratch.
# The thesis leaves open lenient_episodes, and the keys from `samples` on, where we follow Lowe et al.'s own code.
defaults:
  - _self_
  - /prior: none
  - /network: mlp

episodes: 100_000  # training episodes

algorithm:
  name: maddpg
  round_episodes: 32  # episodes played between updates
  group: 1  # episodes that share their arrivals, channels and block errors
  batch: 1024  # slots in an update
  lr: 0.001  # Adam's learning rate
  discount: 0.9  # discount per slot
  lenient_episodes: 0  # first episodes, over which penalties grow from nothing
  updates: 8  # updates after each round, at T=24: one per 96 slots
  replay_episodes: ${mac.ceil:${mac.div:100000,${T}}}  # episodes that the buffer holds: 100,000 slots
  tau: 0.001  # share by which the target networks move in an update
  temperature: 1.0  # of the Gumbel-softmax
  logit_penalty: 0.001  # weight of the actors' mean squared logit
  samples: soft  # what critics see of a choice: one-hot, or the relaxed sample
  teammates: replay  # the other agents' choices in an actor's update: from their current policies, or as stored
  target_choices: sampled  # the target actors' choices in the next slot
  last_slot: bootstrap  # whether the cell is taken to go on after slot T
  normalise_reward: false  # standardise rewards over the replay buffer
  reward_scale: 1.0  # factor on the rewards, after any standardising
  gradient_steps: 1  # gradient steps, each on a new batch, in an update
  gradient_clip: 0.5  # greatest norm of a network's gradient
  precision: auto  # of the hidden layers in an update; auto is bfloat16 on a processor with instructions for it

reward:
  form: ${mac.by:reward,{delivery:difference,else:running}}  # as the thesis pays it
