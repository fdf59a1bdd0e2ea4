# @package mode
name: emergence
