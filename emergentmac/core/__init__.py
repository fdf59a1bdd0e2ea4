"""What every layer agrees on: interfaces, the rollout loop, random streams and errors."""
