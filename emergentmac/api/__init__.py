"""Training and evaluation, joined from plain dataclasses."""
