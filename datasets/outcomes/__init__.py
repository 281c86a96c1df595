"""Step 3: what is to be predicted, which is a class, a number, or the time to an event."""
