# @package algorithm
name: tabular
