"""Means of bounded numbers."""

from ldpsim.protocols.request import Method

METHODS: dict[str, Method] = {}
