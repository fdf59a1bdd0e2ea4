# @package algorithm
name: dqn
