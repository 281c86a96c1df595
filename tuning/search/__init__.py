"""Step 2: decides what to train next, packs it, and keeps the results. Nothing here knows of Ray."""
