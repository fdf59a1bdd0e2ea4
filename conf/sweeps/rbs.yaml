# The number of resource blocks.
name: rbs
project: emergentmac
method: grid
metric:
  name: best_fitness
  goal: maximize
parameters:
  scenario: {value: contiguous}
  M: {values: [2, 4, 6, 8, 12]}
command: ["${env}", "${interpreter}", "-m", "emergentmac", "${args_no_hyphens}"]
