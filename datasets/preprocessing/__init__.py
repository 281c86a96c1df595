"""Step 6: all that is learned from development rows before the search: Missing Care, and the encoding."""
