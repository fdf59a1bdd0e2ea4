# @package _global_
reward: {name: own}
