"""The command line: Hydra, W&B and terminal output."""
