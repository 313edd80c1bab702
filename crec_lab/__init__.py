"""A teaching lab for continual referring expression comprehension.

The names in `__all__` are the public interface. Each loads on first use, so that the command
line answers without waiting for torch.
"""

import lazy_loader

__version__ = "0.5.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
