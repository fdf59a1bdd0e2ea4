# Arrival rate by SDU size.
name: traffic
project: emergentmac
method: grid
metric:
  name: best_fitness
  goal: maximize
parameters:
  scenario: {value: contiguous}
  p_a: {values: [0.1, 0.2, 0.33, 0.5, 0.8]}
  L_SDU: {values: [1000, 2000, 4000, 8000]}
command: ["${env}", "${interpreter}", "-m", "emergentmac", "${args_no_hyphens}"]
