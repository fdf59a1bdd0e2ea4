# @package reward
name: goodput
