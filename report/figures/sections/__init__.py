"""What is drawn: each file declares the charts of one subject."""
