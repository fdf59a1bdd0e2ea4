# @package scenario
name: bitmap
