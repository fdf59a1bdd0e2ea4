# @package reward
name: geomean
