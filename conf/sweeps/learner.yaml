# A Bayesian search of the learner's settings, judged on the evaluation episodes.
name: learner
project: emergentmac
method: bayes
metric:
  name: best_fitness
  goal: maximize
parameters:
  scenario: {value: contiguous}
  algorithm.lr: {distribution: log_uniform_values, min: 0.001, max: 0.03}
  algorithm.entropy: {distribution: log_uniform_values, min: 0.002, max: 0.1}
  algorithm.gae: {distribution: uniform, min: 0.3, max: 0.95}
  algorithm.passes: {distribution: int_uniform, min: 1, max: 3}
  network.reach: {distribution: log_uniform_values, min: 2, max: 16}
  network.width: {values: [32, 64, 128]}
run_cap: 60
command: ["${env}", "${interpreter}", "-m", "emergentmac", "${args_no_hyphens}"]
