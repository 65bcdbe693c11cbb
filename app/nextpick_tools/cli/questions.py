"""Asks the user before something is lost. Without a terminal the command fails, and names the flag."""

import sys

import typer

from nextpick_tools.cli.output import Failure


def confirm(question: str, flag: str) -> None:
    if not sys.stdin.isatty():
        raise Failure(f"{question} Add {flag} to do so.")
    typer.confirm(question, abort=True, err=True)
