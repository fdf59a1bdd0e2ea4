# @package scenario
name: contiguous
