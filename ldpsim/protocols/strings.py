"""Frequencies of strings."""

from ldpsim.protocols.request import Method

METHODS: dict[str, Method] = {}
