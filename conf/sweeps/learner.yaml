# A Bayesian search of the learner's settings, judged on the evaluation episodes.
name: learner
project: emergentmac
method: bayes
metric:
  name: best_fitness
  goal: maximize
parameters:
  scenario: {value: contiguous}
  algorithm.lr: {distribution: log_uniform_values, min: 0.0003, max: 0.01}
  algorithm.entropy: {distribution: log_uniform_values, min: 0.002, max: 0.1}
  algorithm.discount: {distribution: uniform, min: 0.85, max: 0.99}
  algorithm.tau: {distribution: log_uniform_values, min: 0.02, max: 0.5}
  algorithm.updates: {distribution: int_uniform, min: 1, max: 6}
  network.width: {values: [32, 64, 128]}
run_cap: 60
command: ["${env}", "${interpreter}", "-m", "emergentmac", "${args_no_hyphens}"]
