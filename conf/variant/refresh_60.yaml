# @package _global_
defaults: [reference]
algorithm: {refresh: 60}
