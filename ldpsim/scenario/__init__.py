"""Scenario files: their keys, their tasks, the runner and the report."""
