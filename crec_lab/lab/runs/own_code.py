"""The code that a run is asked to train, and what its record keeps of that."""

import ast
import re
from contextlib import suppress
from typing import Any, NamedTuple

from crec_lab.lab.runs.identity import Library
from crec_lab.lab.runs.method_spec import MethodSpec
from crec_lab.lab.runs.record import CodeRecord
from crec_lab.lab.support.digests import digest
from crec_lab.lab.support.user_code import is_ours, reference_to, text_of
from crec_lab.methods.method import Method
from crec_lab.models.backbone import Backbone
from crec_lab.optimizers import NewOptimizer


class Code(NamedTuple):
    method: MethodSpec
    backbone: type[Backbone]
    optimizer: NewOptimizer | None  # the user's own
    files: dict[str, str]  # the text of those that the backbone or the optimiser was named by

    def record(self, library: Library) -> CodeRecord:
        kind, attributes = self.method.kind, self.method.attributes or {}
        classes = [*_own_classes(kind, Method), *_own_classes(self.backbone, Backbone)]
        sources = {reference_to(c): text_of(c) for c in (*classes, self.optimizer) if c}
        files, values = self.method.files | self.files, sorted(attributes.items())
        has_own_code = bool(sources or attributes or library.is_patched)
        return {
            "method": reference_to(kind),
            "lab_classes": [base.__name__ for base in kind.__mro__ if is_ours(base)],
            "changes_the_model": kind.extend_model is not Method.extend_model
            or kind.score_bonus is not Method.score_bonus,
            "library": library.digest,
            "has_own_code": has_own_code,
            "stands_alone": not has_own_code,  # for a user's code, a trial after training decides
            "own": digest([*sources.values()], [*files.values()], plain(values)),
            "sources": sources,
            "files": files,
            "values": {k: plain_text(v) for k, v in (self.method.options | attributes).items()},
        }

    def without_text(self, record: CodeRecord, library: Library) -> list[str]:
        """The parts of which no text could show that they are unchanged."""
        values = self.method.given | (self.method.attributes or {})
        return [
            *(name for name, text in record["sources"].items() if not (text or record["files"])),
            *(name for name in values if not _is_literal((values | self.method.options)[name])),
            *(["your patch of the library"] if library.is_patched else []),
        ]


def plain(value: Any) -> Any:
    return value if isinstance(value, int | float | str | None) else plain_text(value)


def plain_text(value: Any) -> str:
    """An address in a repr would make two runs of the same option look different."""
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


def _own_classes(kind: type, root: type) -> list[type]:
    return [
        base for base in reversed(kind.__mro__) if base not in root.__mro__ and not is_ours(base)
    ]


def _is_literal(value: Any) -> bool:
    with suppress(ValueError, SyntaxError):
        return ast.literal_eval(repr(value)) == value
    return False
