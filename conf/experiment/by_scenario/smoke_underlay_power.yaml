# @package _global_
defaults: [smoke_underlay_qoe]
