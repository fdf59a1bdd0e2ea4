# @package _global_
algorithm: {batch: 120}
