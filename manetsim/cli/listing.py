"""`manetsim list`."""

import click

from manetsim.cli.options import json_option
from manetsim.cli.output import print_json, print_table
from manetsim.registries import MOBILITY, READERS, ROUTERS
from manetsim.scenario.loading import shipped
from predictor.models import MODELS


@click.command("list")
@json_option
def listing(as_json: bool) -> None:
    """Show the scenarios, routers, models and formats on offer."""
    first_lines = {name: path.read_text(encoding="utf-8").partition("\n")[0] for name, path in shipped().items()}
    offer = {
        "scenarios": {name: line.lstrip("# ") for name, line in first_lines.items()},
        "routers": ROUTERS.descriptions(),
        "models": MODELS.descriptions(),
        "mobility": MOBILITY.descriptions(),
        "formats": READERS.descriptions(),
    }
    if as_json:
        print_json(offer)
        return
    for kind, entries in offer.items():
        print_table(kind.capitalize(), [(name.ljust(16), text) for name, text in entries.items()], numbers=False)
