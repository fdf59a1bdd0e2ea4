# @package algorithm
name: maddpg_d2rl
