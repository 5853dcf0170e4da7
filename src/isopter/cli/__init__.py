"""The command line: parse options, call the library, print."""

import atexit
import gc
import io
import pkgutil
import sys
from importlib import import_module
from typing import Annotated

import typer

from isopter import __version__
from isopter.cli import commands
from isopter.cli.console import BAD_INPUT, complain
from isopter.errors import InputError

_GROUPS = {
    "simulate": "Make eye video or recordings whose truth is known.\n\n"
    "Example: isopter simulate eyes --out eyes",
    "study": "Reproduce a figure or table of the papers.\n\nExample: isopter study iou --out study",
    "train": "Train or fine-tune a model.\n\nExample: isopter train pupil --out model",
}


def _print_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Pupil contours from eye video, and visual fields from gaze on a moving dot.

    Example: isopter demo --out demo
    """


def build_app(wanted: str = "") -> typer.Typer:
    """Collect the function ``command`` of every module in ``commands``, or of the ``wanted`` one alone."""
    # Plain help, because importing rich would double the time that --help takes.
    app = typer.Typer(rich_markup_mode=None, add_completion=False, pretty_exceptions_enable=False)
    app.callback(no_args_is_help=True)(_options)
    groups = {name: typer.Typer(help=text, no_args_is_help=True) for name, text in _GROUPS.items()}
    modules = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for module in [wanted] if wanted in modules and "_" not in wanted else modules:
        group, _, name = module.rpartition("_")
        groups.get(group, app).command(name)(import_module(f"{commands.__name__}.{module}").command)
    for name, group_app in groups.items():
        app.add_typer(group_app, name=name)
    return app


def main(arguments: list[str] | None = None) -> None:
    """Run a command, and turn bad input into one message and exit status 2."""
    if arguments is None:  # the process is ours; sweeping the libraries' objects takes a fifth of a short run
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe on Windows lacks most characters
    try:
        build_app(*(sys.argv[1:] if arguments is None else arguments)[:1])(
            args=arguments, prog_name="isopter"
        )
    except (InputError, OSError) as error:
        complain(error)
        sys.exit(BAD_INPUT)
