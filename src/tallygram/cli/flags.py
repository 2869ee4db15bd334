"""Flags and arguments that several commands share."""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar

import click

from tallygram.options import flag_name

Command = TypeVar("Command", bound=Callable[..., Any])

_SHORT_NAMES = {"order": ["-n"]}

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def output(metavar: str, help: str, required: bool = True) -> Callable[[Command], Command]:
    return click.option("-o", "--output", required=required, metavar=metavar, help=help)


def flags(*groups: type, without: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """A flag for each field of some groups of options. One that is not given reaches the command as None."""

    def decorate(command: Command) -> Command:
        for field in reversed([field for group in groups for field in dataclasses.fields(group)]):
            if field.name in without:
                continue
            metavar, text = field.metadata["metavar"], field.metadata["help"]
            if metavar and field.default is not None and "default" not in text:
                text += f"  [default: {field.default}]"
            kind = {"metavar": metavar, "type": field.metadata["kind"]} if metavar else {"is_flag": True}
            names = [*_SHORT_NAMES.get(field.name, []), flag_name(field.name)]
            command = click.option(*names, default=None, help=text, **kind)(command)
        return command

    return decorate


def chosen(options: dict[str, Any], *groups: type) -> dict[str, Any]:
    """The options of some groups."""
    return {field.name: options.get(field.name) for group in groups for field in dataclasses.fields(group)}
