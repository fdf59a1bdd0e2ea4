"""The runs behind docs/results.md and the ablations of docs/learning.md."""
