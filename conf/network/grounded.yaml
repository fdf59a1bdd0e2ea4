# @package network
name: grounded
