# @package _global_
# A grid of resource blocks on the NR link model.
defaults:
  - /scenario/base/running
  - override /reward: geomean
  - override /scratch_network: planner

p_a: 0.33  # probability that a UE gets an SDU in a slot
V_UCM: ${mac.add:${M},1}  # uplink control symbols: one for each count of RBs
M: 8  # resource blocks (RBs)
L_SDU: null  # bits in an SDU (null: what fills the grid at scenario.p_a_ref)
density: null  # offered load, 1 being a full grid; sets the SDU size

scenario:
  buffer_sdus: 32  # SDUs that a UE can hold
  eta_ref: null  # bit/RE that loads and scores refer to (null: the cell's mean)
  numerology: 1  # NR numerology mu: 15 x 2^mu kHz spacing, slots of 2^-mu ms
  carrier_ghz: 3.5  # carrier frequency
  inner_radius_m: 10.0  # least distance of a UE from the BS
  outer_radius_m: 250.0  # greatest distance of a UE from the BS
  power_dbm: 14.0  # UE power per RB
  noise_figure_db: 5.0  # noise figure of the BS
  shadowing_db: 0.0  # standard deviation of log-normal shadowing; 7.82 in 3GPP UMi
  fading: block  # a Rayleigh draw every T slots, or a moving channel
  speed_kmh: 30.0  # UE speed under Jakes fading
  sinusoids: 20  # paths in the Jakes model
  errors: erasure  # blocks are lost at tbler, or according to the SNR
  target_bler: 0.1  # block error rate that the choice of MCS aims at
  p_a_ref: 0.33  # the p_a at which SDUs of the default size just fill the grid
