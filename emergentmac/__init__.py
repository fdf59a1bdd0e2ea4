"""MAC protocols, signalling included, learned by multi-agent reinforcement learning."""
