"""Merges a run's trials and held-out predictions into its tables, its summary and its report."""
