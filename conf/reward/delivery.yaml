# @package reward
name: delivery
