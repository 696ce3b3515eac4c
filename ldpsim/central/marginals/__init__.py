"""Marginals: mechanisms for records of many attributes."""
