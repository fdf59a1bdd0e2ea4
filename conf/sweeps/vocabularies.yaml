# Downlink by uplink control symbols.
name: vocabularies
project: emergentmac
method: grid
metric:
  name: best_fitness
  goal: maximize
parameters:
  scenario: {value: slotted}
  V_DCM: {values: [1, 2, 3, 4, 8]}
  V_UCM: {values: [1, 2, 4]}
command: ["${env}", "${interpreter}", "-m", "emergentmac", "${args_no_hyphens}"]
