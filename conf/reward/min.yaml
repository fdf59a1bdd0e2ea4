# @package reward
name: min
