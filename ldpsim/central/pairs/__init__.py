"""The best strategy for Gaussian noise when a record is replaced."""
