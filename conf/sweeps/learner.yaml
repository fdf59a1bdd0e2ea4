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
  algorithm.steps: {distribution: uniform, min: 1.5, max: 6}
  algorithm.running_discount: {distribution: uniform, min: 0.7, max: 0.95}
  network.gain: {distribution: log_uniform_values, min: 20, max: 120}
  network.width: {values: [32, 64, 128]}
run_cap: 60
command: ["${env}", "${interpreter}", "-m", "emergentmac", "${args_no_hyphens}"]
