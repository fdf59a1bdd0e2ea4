# @package algorithm
name: jsrl
