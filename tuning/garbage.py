"""Python's search for garbage takes a third of the time of importing torch, pandas and Ray."""

import gc

OBJECTS_BETWEEN_COLLECTIONS = 200_000  # Python's own default is 700.


def collect_garbage_rarely() -> None:
    """This is only for caretune's own processes: the command, and the workers."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
