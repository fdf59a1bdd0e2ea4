# Defaults, types and limits live in the settings classes: see docs/configuration.md.
# A group left null takes its default from there. A later group overrides an earlier one.
defaults:
  - _self_
  - scenario: null
  - vocab: null
  - reward: null
  - algorithm: null
  - network: null
  - prior: null
  - mode: null
  - logger: null
  - experiment: null
  - optional experiment/by_scenario: ${experiment}_${scenario}  # what a preset changes for one scenario
