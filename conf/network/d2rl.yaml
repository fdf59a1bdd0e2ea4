# @package network
name: d2rl
