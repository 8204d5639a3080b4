"""`intervene`: editing a state in the direction that a probe reads."""
