"""What a program can name: functions and their arguments, flags, grid keys and settings."""

import inspect
from dataclasses import fields, is_dataclass

import crec_lab
from crec_lab import course
from crec_lab.cli.arguments import make_parser


def arguments_of(code):
    """Those that can be given by position, in order; and those that can be given by name."""
    if is_dataclass(code) and issubclass(code, crec_lab.Method):
        return {"by position": [], "by name": [field.name for field in fields(code)]}
    found = [] if code is crec_lab.InputError else inspect.signature(code).parameters.values()
    return {
        "by position": [p.name for p in found if p.kind is p.POSITIONAL_OR_KEYWORD],
        "by name": [p.name for p in found if p.kind is not p.POSITIONAL_OR_KEYWORD],
    }


def names():
    return {
        f"{module.__name__}.{name}": arguments_of(getattr(module, name))
        for module in (crec_lab, course)
        for name in module.__all__
        if callable(getattr(module, name))
    }


def flags():
    commands = make_parser()._subparsers._group_actions[0].choices
    return {
        name: [flag for action in parser._actions for flag in action.option_strings]
        for name, parser in commands.items()
    }
