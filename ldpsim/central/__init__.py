"""Mechanisms for a trusted curator, who sees the records and adds noise once."""
