# @package prior
name: signalling
