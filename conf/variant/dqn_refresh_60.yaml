# @package _global_
algorithm: {name: dqn, refresh: 60}
