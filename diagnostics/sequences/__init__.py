"""`states`: texts as words, and the states along them, which probes and interventions read too."""
