"""The error that a user can put right."""


class InputError(ValueError):
    """A mistake in the data or the study. The message gives the cause and the remedy."""
