"""LightningModules, networks, replay and losses."""
