# @package _global_
defaults: [reference]
algorithm: {optimistic: true, epsilon: 0.3}
