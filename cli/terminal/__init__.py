"""What the commands print: tables, cards and summaries."""
