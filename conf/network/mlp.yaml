# @package network
name: mlp
