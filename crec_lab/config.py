"""Training settings."""

from dataclasses import dataclass, fields

from crec_lab.errors import (
    InputError,
    require_choice,
    require_flag,
    require_integer,
    require_number,
)

DEVICES = ("cpu", "cuda", "mps")
DEFAULT_METHODS = ("joint", "first-task", "finetune", "mas", "ewc", "gdumb", "dmm")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """All about a run but its data, method and seed. lab/tuned.toml changes some defaults."""

    backbone: str = "mattnet"  # or your own, as module:Class
    width: int = 32  # every size that the paper sets to 512
    word_dropout: float = 0.0
    word_vectors: str | None = None  # a GloVe text file to start the embedding from
    margin: float = 0.2
    same_category_chance: float = 0.6  # that a negative is of the target's own category

    epochs: int = 8  # per task
    first_task_epochs: int | None = None  # None: as `epochs`
    joint_epochs: int | None = None  # None: as `epochs`
    min_steps: int = 0  # of a whole run: small data gets more epochs
    max_steps: int | None = None  # of a whole run: large data gets fewer epochs, but at least one
    batch_size: int = 180  # in expressions
    optimizer: str = "adam"  # or "sgd", or your own as module:name
    learning_rate: float = 6e-3
    schedule: str = "linear"  # to zero over each task; or "exponential", or "constant"
    decay_steps: int = 8000  # exponential: constant this long, then a tenth per as many steps
    adam_beta1: float = 0.8
    adam_beta2: float = 0.999
    gradient_clip: float = 0.1  # on each element; 0: none
    checkpoint: str = "last"  # or "best": the epoch that is best on the task's val split

    online: bool = False  # True: one pass over a stream with no boundaries; see stream.py
    blur: float = 0.05  # the noise in each image's time, as a share of the stream
    windows: int = 20  # equal parts of the stream, which a method takes for tasks

    split: str = "test"  # what the accuracies are measured on; tune on "val"
    device: str = "cpu"
    precision: str = "float32"
    threads: int = 1  # 0: all cores. Sums round differently with another count.

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            require_choice(name, getattr(self, name), choices)
        require_integer("width", self.width, 1, 4096)
        require_integer("threads", self.threads, 0, 1024)
        require_integer("min_steps", self.min_steps, 0)
        require_flag("online", self.online)
        for name in ("epochs", "batch_size", "decay_steps", "windows"):
            require_integer(name, getattr(self, name), 1)
        for name in ("first_task_epochs", "joint_epochs", "max_steps"):
            if getattr(self, name) is not None:
                require_integer(name, getattr(self, name), 1)
        for name in ("margin", "learning_rate", "gradient_clip", "blur"):
            require_number(name, getattr(self, name))
        for name in ("word_dropout", "same_category_chance", "adam_beta1", "adam_beta2"):
            require_number(name, getattr(self, name), high=1)
        if not isinstance(self.word_vectors, str | None):
            raise InputError(f"word_vectors must be a path as text; got {self.word_vectors!r}.")

    def tasks_told(self, tasks: int) -> int:
        """How many tasks a method and its model are told of. Online, those are the windows."""
        return self.windows if self.online else tasks

    def learning_rate_factor(self, step: int, progress: float) -> float:
        """The step, and the progress towards 1, start from zero with each task or stream."""
        if self.schedule == "linear":
            return 1 - progress
        if self.schedule == "exponential":
            return 0.1 ** max(0, step / self.decay_steps - 1)
        return 1.0


_CHOICES = {
    "schedule": ("linear", "exponential", "constant"),
    "checkpoint": ("last", "best"),
    "split": ("test", "val"),
    "device": DEVICES,
    "precision": ("float32", "bfloat16"),
}
SETTING_NAMES = tuple(field.name for field in fields(Settings))

PRESETS = ("laptop", "paper")
