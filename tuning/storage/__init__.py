"""The files of a run folder and of a saved model: their formats, and how they are written and opened."""
