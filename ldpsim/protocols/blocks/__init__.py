"""Stacks of small workloads on a few attributes each."""

from ldpsim.protocols.request import Method

METHODS: dict[str, Method] = {}
