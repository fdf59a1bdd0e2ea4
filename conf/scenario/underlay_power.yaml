# @package scenario
name: underlay_power
