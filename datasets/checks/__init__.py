"""Step 4: looks for what would make a score better than the truth."""
