"""Refuses a user's method that would train, but not as its author thinks."""

import inspect
from collections.abc import Iterator
from difflib import get_close_matches

from crec_lab.errors import InputError
from crec_lab.methods.method import Method
from crec_lab.methods.options import option_defaults

HOOKS = [name for name in vars(Method) if name[0] != "_" and callable(getattr(Method, name))]


def require_sound(kind: type[Method]) -> None:
    if faults := [*misspelt_hooks(kind), *clashes(kind)]:
        raise InputError(" ".join(faults))


def misspelt_hooks(kind: type[Method]) -> Iterator[str]:
    """Functions that are named almost as a hook is, and that the class never calls."""
    unused = {name for name in (*HOOKS, "__post_init__") if "_" in name} - vars(kind).keys()
    own = [inspect.unwrap(f) for f in vars(kind).values() if inspect.isfunction(f)]
    called = {name for f in own for name in f.__code__.co_names if name != f.__name__}
    functions = {name for name, value in vars(kind).items() if callable(value)}
    for name in sorted(functions - vars(Method).keys() - called):
        for hook in get_close_matches(name, unused, 1, 0.85):
            yield f"{kind.__name__}.{name} is no hook. Did you mean {hook}? Rename it."


def skips_super(kind: type, hook: str) -> bool:
    """Whether the class has a hook of its own that never calls super()."""
    return hook in vars(kind) and "super" not in inspect.unwrap(vars(kind)[hook]).__code__.co_names


def clashes(kind: type[Method]) -> Iterator[str]:
    """Finds conflicts between two base classes, of which neither inherits from the other."""
    bases = [base for base in kind.__mro__ if base not in Method.__mro__]
    for option in option_defaults(kind):
        having = [base for base in bases if option in option_defaults(base)]
        first = [base for base in having if not set(base.__mro__[1:]).intersection(having)]
        if len(first) > 1:
            written = [base for base in kind.__bases__ if base in having]
            names = _both(written if len(written) > 1 else first)
            yield (
                f"In {kind.__name__}, {names} each have an option {option}, and one value "
                "now serves both. Inherit from one, and write the other's part yourself."
            )
    for hook in HOOKS:
        having = [base for base in bases if inspect.isfunction(vars(base).get(hook))]
        for at, base in enumerate(having):
            if skips_super(base, hook):
                for hidden in (other for other in having[at:] if not issubclass(base, other)):
                    yield (
                        f"In {kind.__name__}, {base.__name__}.{hook} does not call super(), so "
                        f"{hidden.__name__}.{hook} never runs. Call it, or change the bases' order."
                    )
                break
    rules = [base for base in bases if vars(base).get("fills_buffer")]
    rules = [rule for rule in rules if not any(rule in other.__mro__[1:] for other in rules)]
    if len(rules) > 1:
        yield (
            f"In {kind.__name__}, {_both(rules)} each have a rule for the one buffer, so one "
            "undoes the other. Inherit from one of them."
        )


def _both(kinds: list[type]) -> str:
    return " and ".join(kind.__name__ for kind in kinds)
