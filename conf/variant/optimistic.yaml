# @package _global_
algorithm: {optimistic: true, epsilon: 0.3}
