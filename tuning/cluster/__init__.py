"""Step 3: runs the work on Ray, on this machine or on a cluster. No other folder imports Ray."""
