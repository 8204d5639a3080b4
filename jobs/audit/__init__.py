"""What a classifier leans on, and why it made one prediction."""
