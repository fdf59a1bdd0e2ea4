"""What a protocol does: the meanings of its symbols, interventions, rules and cross-play."""
