"""Reading users' files as lines, JSON values and tables, in any usual encoding and format."""
