# @package _global_
algorithm: {refresh: 1}
