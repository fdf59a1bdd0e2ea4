"""The speed benchmark: this package beside three peers. docs/performance.md has the method."""
