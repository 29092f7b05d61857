"""A command's options from a YAML file, so that the daily command is short."""

from pathlib import Path
from typing import Annotated, Any

import typer

from faultgraph.errors import InputError


def _take_defaults(context: typer.Context, path: Path | None) -> None:
    """Options at the top are for each command that has them. Those under a command's name are its own."""
    if path is None:
        return
    content, commands = _load(path), _commands(context.find_root().command)
    everywhere = {name for command in commands.values() for name in _parameters(command)}
    parameters = _parameters(context.command)
    sections = {name: content.pop(name) for name in commands if isinstance(content.get(name), dict)}
    if not context.resilient_parsing:  # as it is while a failed job looks for whom to tell
        _check(path, content, everywhere, "no command has the")
        for name, section in sections.items():
            _check(path, section, set(_parameters(commands[name])), f"`{name}` has no")
    running = next(name for name, command in commands.items() if command is context.command)
    defaults = {}
    for name, value in (*content.items(), *sections.get(running, {}).items()):
        if (parameter := parameters.get(name := _spelled(name))) and value != "":
            defaults[parameter.name] = _default(path, name, parameter, value)
    context.default_map = defaults


SettingsFile = Annotated[
    Path | None,
    typer.Option(
        "--settings",
        metavar="FILE",
        is_eager=True,
        callback=_take_defaults,
        help="Take options from this YAML file. Those that you type win.",
    ),
]


def _load(path: Path) -> dict[str, Any]:
    from faultgraph.io.yaml_text import read_yaml

    content = read_yaml(path)
    if not isinstance(content, dict | None):
        raise InputError(f"{path} holds no options. Write a line such as `table: readings` for each.")
    return content or {}


def _commands(group: Any, prefix: str = "") -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, command in group.commands.items():
        found |= _commands(command, f"{name} ") if hasattr(command, "commands") else {prefix + name: command}
    return found


def _parameters(command: Any) -> dict[str, Any]:
    """By each name under which it can be given."""
    named = (
        (name, parameter)
        for parameter in command.params
        for name in (*parameter.opts, *parameter.secondary_opts)
    )
    return {_spelled(name): parameter for name, parameter in named if name != "--settings"}


def _spelled(name: str) -> str:
    return name.strip("- ").lower().replace("_", "-")


def _check(path: Path, options: dict[str, Any], known: set[str], lacking: str) -> None:
    from faultgraph.data.names import closest

    for name in options:
        if _spelled(name) not in known:
            raise InputError(f'{path}: {lacking} option "{name}".{closest(name, known)}')


def _default(path: Path, name: str, parameter: Any, value: Any) -> Any:
    words = [f"{key}={item}" for key, item in value.items()] if isinstance(value, dict) else value
    words = words if isinstance(words, list) else [words]
    if not all(isinstance(word, str) for word in words):
        raise InputError(
            f'{path}: "{name}" takes a value or a list of values. Put one with a colon in quotes.'
        )
    if parameter.multiple or parameter.nargs == -1:
        return words
    text = ",".join(words)
    if name in map(_spelled, parameter.secondary_opts):  # as month-first is the opposite of day-first
        return {"true": "no", "yes": "no", "false": "yes", "no": "yes"}.get(text.lower(), f"not {text}")
    return text
