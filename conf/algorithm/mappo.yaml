# @package algorithm
name: mappo
