"""`intervene`: editing a state along what a probe reads."""
