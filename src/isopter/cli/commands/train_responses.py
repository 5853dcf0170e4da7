from pathlib import Path
from typing import Annotated

import typer

from isopter.cli.batch import Overwrite
from isopter.cli.console import progress


def command(
    jumps: Annotated[
        list[Path],
        typer.Argument(help="Real people following a plain dot's jumps: a table each, in degrees."),
    ],
    out: Annotated[Path, typer.Option(help="The parameters to write (JSON).")],
    count: Annotated[int, typer.Option(min=4, help="Simulated people.")] = 600,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Rebuild the parameters of the likelihood that the bayes method ships with.

    Example: isopter train responses jumps/*.csv.gz --out src/isopter/models/responses.json
    """
    from isopter.training.responses import train_responses

    with progress("Simulating people", count) as advance:
        responses = train_responses(jumps, out, count, seed, advance, overwrite=overwrite)
    print(f"{out}: from {len(jumps)} real and {count} simulated people")
    print(f"The median latency to a plain dot near the fovea is {responses.median['latency_s']:.3f} s.")
