# @package mode
name: protocol_learning
