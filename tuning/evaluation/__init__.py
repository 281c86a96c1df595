"""Step 4: makes the model of each split from the results of its search, and scores it on the held-out rows."""
