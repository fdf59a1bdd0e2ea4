# @package reward
name: jfi
