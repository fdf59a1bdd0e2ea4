# The cost of signalling.
name: kappa
project: emergentmac
method: grid
metric:
  name: best_fitness
  goal: maximize
parameters:
  scenario: {value: bitmap}
  prior: {value: signalling}  # so that kappa=0 has the same learner as the rest
  kappa: {values: [0, 0.02, 0.05, 0.1, 0.2, 0.5]}
command: ["${env}", "${interpreter}", "-m", "emergentmac", "${args_no_hyphens}"]
