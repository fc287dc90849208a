"""Measures embstore against its peers and the hardware's limits. Run it with scripts/bench."""
