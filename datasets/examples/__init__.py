"""The tables of `caretune demo` and `caretune paper`."""
