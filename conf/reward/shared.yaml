# @package reward
name: shared
