# The number of UEs, under the fairness objective.
name: ues
project: emergentmac
method: grid
metric:
  name: best_fitness
  goal: maximize
parameters:
  scenario: {value: contiguous}
  reward: {value: jfi}
  U: {values: [2, 4, 6, 8, 12, 16]}
command: ["${env}", "${interpreter}", "-m", "emergentmac", "${args_no_hyphens}"]
