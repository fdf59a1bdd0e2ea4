"""The simulated cells and their objectives."""
