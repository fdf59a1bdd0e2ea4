"""Hand-made protocols and bounds."""
