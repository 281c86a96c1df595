"""The error of a run that failed."""


class RunError(RuntimeError):
    """A run that could not finish, through no mistake in its input."""
