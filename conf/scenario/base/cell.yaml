# @package _global_
# What every MAC scenario has: UEs, traffic, block errors and a control channel.
defaults:
  - /evaluation: default
  - /traffic: bernoulli
  - /reward: goodput
  - /algorithm: maddpg_plus
  # After the learner, or Hydra would not know them when that picks its network.
  - /mode: emergence
  - optional /scratch_network: grounded  # a choice with no file: MADDPG+'s network under prior=none

U: 4  # UEs in the cell
T: 24  # slots (TTIs) in an episode
p_a: 0.16  # probability that a UE gets an SDU in a slot
tbler: 0.1  # transport block error rate
cbler: 0.0  # probability that a control message is lost
control_delay: 1  # slots from sending a control message to reading it
kappa: 0.0  # cost of signalling, taken from the fitness when every message is sent
V_DCM: 3  # downlink control symbols; 1 is silence
V_UCM: 2  # uplink control symbols; 1 is silence

scenario:
  gating: ${mac.positive:${kappa}}  # nodes may leave a message unsent
  rate_spread: 0.0  # a UE's arrival rate is drawn per episode within this share of p_a
