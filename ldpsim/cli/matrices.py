"""The command that measures a matrix."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

app = typer.Typer()


@app.command()
def norms(
    matrix: Annotated[Path, Argument(help="A CSV or .npy file.", show_default=False)],
    alpha: Annotated[float, Option(help="The error allowed in each entry.")] = 0.1,
    solver: Annotated[str, Option(help="auto, sdp or first-order.")] = "auto",
    tol: Annotated[float, Option(help="The relative gap between the bounds to reach.")] = 1e-3,
) -> None:
    """Bound γ₂, approximate γ₂, η and margin complexity.

    The last two are for a concept class: a matrix of ±1, or of 0 and 1, where 0 stands for −1.
    """
    import numpy as np

    from ldpsim import norms, tables

    values = tables.read_matrix(matrix).values
    results = {
        "γ₂": norms.gamma2(values, 0.0, solver, tol),
        f"γ₂ within {alpha:g}": norms.gamma2(values, alpha, solver, tol),
    }
    if np.isin(values, (-1, 1)).all() or np.isin(values, (0, 1)).all():
        signs = np.where(values > 0, 1.0, -1.0)
        if (values == 0).any():
            results["γ₂ as ±1"] = norms.gamma2(signs, 0.0, solver, tol)
        results[f"η at {alpha:g}"] = norms.eta(signs, alpha, solver, tol)
        results["margin complexity"] = norms.margin_complexity(signs, solver, tol)
    typer.echo(f"{values.shape[0]:,} × {values.shape[1]:,} matrix")
    typer.echo(f"{'':<20}{'lower':>12}{'upper':>12}{'gap':>9}  solver")
    for name, result in results.items():
        missed = "" if result.converged else f"  (the gap of {tol:.2%} was not reached)"
        bounds = f"{result.lower:>12.6g}{result.upper:>12.6g}{result.gap:>9.3%}"
        typer.echo(f"{name:<20}{bounds}  {result.solver}{missed}")
    if len(results) == 2:
        typer.echo("η and margin complexity need a matrix of ±1, or of 0 and 1.")
    elif (values == 0).any():
        typer.echo("The first two rows are for the matrix as it is. The others read 0 as −1.")
