"""The speed benchmark: this package beside two MARL libraries. docs/performance.md has the method."""
