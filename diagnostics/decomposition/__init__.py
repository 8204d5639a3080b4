"""`decompose`: splitting a prediction among the tokens before it."""
