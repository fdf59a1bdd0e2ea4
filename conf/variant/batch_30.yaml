# @package _global_
defaults: [reference]
algorithm: {batch: 30}
