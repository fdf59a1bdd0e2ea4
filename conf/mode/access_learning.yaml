# @package mode
name: access_learning
