# @package prior
name: none
