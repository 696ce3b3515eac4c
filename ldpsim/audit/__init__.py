"""Checks on the privacy that a mechanism really has."""
