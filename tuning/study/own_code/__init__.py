"""The users' own modules, estimators, losses and metrics, from a study's values to code that can travel."""
