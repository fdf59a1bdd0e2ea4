# @package algorithm
name: knapsack
