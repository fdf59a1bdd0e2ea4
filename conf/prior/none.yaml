# @package prior
# No starting meaning for any symbol: emergence from scratch.

name: none
