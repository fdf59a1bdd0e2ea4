# @package scenario
name: slotted
