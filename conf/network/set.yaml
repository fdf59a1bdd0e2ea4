# @package network
name: set
