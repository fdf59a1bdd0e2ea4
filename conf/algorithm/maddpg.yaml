# @package algorithm
name: maddpg
