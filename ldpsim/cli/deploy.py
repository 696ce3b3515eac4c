"""The commands that run a protocol for real."""

import typer

app = typer.Typer()
