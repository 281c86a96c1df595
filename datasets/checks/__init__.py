"""Step 5: looks for what would make a score better than the truth."""
