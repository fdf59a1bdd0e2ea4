# @package _global_
algorithm: {falling: true}
