"""Design, simulate and run local differential privacy protocols."""

__version__ = "0.1.0"
