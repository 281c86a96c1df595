"""Trains many small networks of one shape in step, as a pack. A member is one training on one fold."""
