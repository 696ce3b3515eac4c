"""Prefixes and ranges over many values."""

from ldpsim.protocols.request import Method

METHODS: dict[str, Method] = {}
