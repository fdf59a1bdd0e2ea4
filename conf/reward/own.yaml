# @package reward
name: own
