# @package scenario
name: underlay_qoe
