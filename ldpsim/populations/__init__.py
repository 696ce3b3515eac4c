"""Who holds what: tables, and distributions to draw clients from."""

from ldpsim.populations.population import Population

__all__ = ["Population"]
