"""Step 5: turns the files of a run folder into a report, or those of several into a comparison."""
