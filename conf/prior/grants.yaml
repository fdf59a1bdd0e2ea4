# @package prior
name: grants
