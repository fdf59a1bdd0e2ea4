# @package network
name: bids
