# @package _global_
defaults: [reference]
algorithm: {falling: true}
