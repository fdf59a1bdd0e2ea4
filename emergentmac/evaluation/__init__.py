"""Scoring, paired statistics and selection."""
