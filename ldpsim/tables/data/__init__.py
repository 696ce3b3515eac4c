"""Public data sets, each with its credit."""
