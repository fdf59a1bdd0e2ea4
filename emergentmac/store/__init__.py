"""Run folders, checkpoints and protocol files."""
