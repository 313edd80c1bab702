"""What the notebooks call: the checks of the exercises, and a few ways to look inside a model.

The names in `__all__` are public. Each loads on first use, so that `crec-lab doctor` can report
a library that fails to import.
"""

import lazy_loader

from crec_lab.course import failed_cells  # noqa: F401  # it must watch before the first check

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
