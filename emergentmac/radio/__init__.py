"""The NR link model, as pure functions on tensors."""
