# @package _global_
defaults: [optimistic, own]
