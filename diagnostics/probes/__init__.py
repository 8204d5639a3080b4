"""`probe`: diagnostic classifiers, with their baselines, masking and generalisation."""
