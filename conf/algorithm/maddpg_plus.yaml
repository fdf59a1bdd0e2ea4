# @package algorithm
name: maddpg_plus
