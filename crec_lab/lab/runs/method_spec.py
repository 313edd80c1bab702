"""A method as it was asked for. The lab builds it from this, once it has set the seed."""

from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

from crec_lab.errors import TUNED, InputError
from crec_lab.methods.method import Method
from crec_lab.methods.options import SET_UP, option_defaults, options_of


@dataclass(frozen=True)
class MethodSpec:
    kind: type[Method]
    given: dict[str, Any]  # the options that the user set
    attributes: dict[str, Any] | None = None  # what else was set on an instance; None for a class
    files: dict[str, str] = field(default_factory=dict)  # their text, if it was named by a file
    tuned: dict[str, Any] = field(default_factory=dict)  # the benchmark's values for TUNED

    @classmethod
    def of_instance(cls, method: Method) -> "MethodSpec":
        """Leaves out what `__post_init__` has set up, since that runs again."""
        options, set_up = options_of(method), vars(method).get(SET_UP, {})
        attributes = {
            name: value
            for name, value in vars(method).items()
            if name not in (*options, SET_UP) and (name not in set_up or set_up[name] is not value)
        }
        return cls(type(method), options, attributes)

    def with_options(self, overrides: dict[str, Any]) -> "MethodSpec":
        """With those of the `overrides` that are among its options."""
        options = {k: overrides[k] for k in option_defaults(self.kind) if k in overrides}
        if options and self.attributes:
            raise InputError(
                f"This {self.kind.__name__} has its own {min(self.attributes)}, which may depend "
                f"on {min(options)}. Set {min(options)} when you create the instance."
            )
        return replace(self, given=self.given | options)

    @property
    def defaults(self) -> dict[str, Any]:
        return self._filled(option_defaults(self.kind))

    @property
    def options(self) -> dict[str, Any]:
        return self._filled(option_defaults(self.kind) | self.given)

    def build(self) -> Method:
        if self.attributes is None and self.kind.__init__ is not Method.__init__:
            own = MethodSpec.of_instance(self.kind(**self.given))  # its __init__ decides
            return replace(own, tuned=self.tuned).build()
        method, attributes = self.kind.__new__(self.kind), _copied(self.attributes or {})
        vars(method).update(attributes)  # __post_init__ may read them
        Method.__init__(method, **_copied(self.options))
        vars(method).update(attributes)
        return method

    def _filled(self, options: dict[str, Any]) -> dict[str, Any]:
        return {k: self.tuned[k] if value is TUNED else value for k, value in options.items()}


def _copied(values: dict[str, Any]) -> dict[str, Any]:
    """Training must not change what the user gave."""
    copies: dict[str, Any] = {}
    for name, value in values.items():
        try:
            copies[name] = deepcopy(value)
        except TypeError as error:
            raise InputError(f"Cannot save method.{name}: {error}. Keep it elsewhere.") from error
    return copies
