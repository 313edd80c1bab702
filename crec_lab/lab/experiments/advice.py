"""Where a user's method would train, but not as its author thinks."""

import inspect
from collections.abc import Collection, Iterator
from difflib import get_close_matches

from crec_lab.errors import InputError
from crec_lab.lab.methods import METHODS, name_of_class, recipe_options
from crec_lab.methods.gdumb import GDumb
from crec_lab.methods.method import Method
from crec_lab.methods.options import option_defaults

HOOKS = [name for name in vars(Method) if name[0] != "_" and callable(getattr(Method, name))]
BUFFER_RULES = [METHODS[name][0] for name in ("er", "n-em", "gdumb", "agem", "der++", "dmm++")]


def misspelt_hooks(kind: type[Method]) -> Iterator[str]:
    unused = {name for name in vars(Method) if "_" in name.strip("_")} - vars(kind).keys()
    for name in vars(kind).keys() - vars(Method).keys():
        for hook in get_close_matches(name, unused, 1, 0.85):
            yield f"{kind.__name__}.{name} is no hook. Did you mean {hook}?"


def skips_super(kind: type, hook: str) -> bool:
    """Whether the class has a hook of its own that never calls super()."""
    return hook in vars(kind) and "super" not in inspect.unwrap(vars(kind)[hook]).__code__.co_names


def clashes(kind: type[Method]) -> Iterator[str]:
    """Between two bases of which neither builds on the other."""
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
                        f"{hidden.__name__}.{hook} never runs."
                    )
                break
    rules = [base for base in bases if base in BUFFER_RULES]
    rules = [rule for rule in rules if not any(rule in other.__mro__[1:] for other in rules)]
    if len(rules) > 1:
        clash = (
            f"In {kind.__name__}, {_both(rules)} each have a rule for the one buffer, so one "
            "undoes the other. Inherit from one of them."
        )
        if GDumb in rules:  # it trains on its buffer, so nothing is left to replay
            raise InputError(clash)
        yield clash


def untuned_defaults(
    name: str, method: Method, recipe: str, given: Collection[str]
) -> Iterator[str]:
    """A name brings the recipe's options and a class does not, which skews a comparison."""
    named = {kind for kind, _ in METHODS.values()}
    base = next((kind for kind in type(method).__mro__ if kind in named), Method)
    defaults = option_defaults(base)
    for option, tuned in recipe_options(base, recipe).items():
        if getattr(method, option) == defaults[option] != tuned and option not in given:
            yield (
                f"{name} trains with its class's {option}={defaults[option]}, while "
                f'"{name_of_class(base)}", given by name, has {tuned} on this data. '
                f"To compare like with like, set {option}={tuned}."
            )


def _both(kinds: list[type]) -> str:
    return " and ".join(kind.__name__ for kind in kinds)
