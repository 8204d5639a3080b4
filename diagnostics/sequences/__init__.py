"""`states`: recording a model's state at each word. Probes and interventions use these too."""
