"""Step 2: from cells to a typed table of numbers, dates and categories."""
