"""Training settings, and the two presets."""

from dataclasses import dataclass, fields
from typing import Any

from crec_lab.errors import (
    InputError,
    require_choice,
    require_flag,
    require_integer,
    require_number,
)

BACKBONE_NAMES = ("mattnet", "mattnet-plain", "cm-att-erase", "aligned", "adapter")
OPTIMIZER_NAMES = ("adam", "sgd")
DEVICES = ("cpu", "cuda", "mps")
DEFAULT_METHODS = ("joint", "finetune", "mas", "ewc", "gdumb", "dmm")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """All about a run but its data, method and seed. A recipe, below, changes some defaults."""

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
        for name, choices in (("backbone", BACKBONE_NAMES), ("optimizer", OPTIMIZER_NAMES)):
            value = getattr(self, name)
            if not (isinstance(value, str) and ":" in value):
                require_choice(name, value, [*choices, "FILE.py:NAME"])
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
_ONLY_WITH = {
    "decay_steps": ("schedule", "exponential"),
    "adam_beta1": ("optimizer", "adam"),
    "adam_beta2": ("optimizer", "adam"),
    "blur": ("online", True),
    "windows": ("online", True),
}
SETTING_NAMES = tuple(field.name for field in fields(Settings))

PRESETS = ("laptop", "paper")
SMALL_DATA = 5_000  # training examples
# The laptop preset has a recipe for each kind of data; docs/results.md shows their tuning.
RECIPES: dict[str, dict[str, Any]] = {
    "real": {"width": 48, "min_steps": 600, "max_steps": 1400},
    "scenes": {"batch_size": 80, "margin": 0.1, "same_category_chance": 0.4},
    "paper": {
        "width": 512,
        "word_dropout": 0.5,
        "margin": 0.1,
        "same_category_chance": 0.3,
        "epochs": 20,
        "batch_size": 135,
        "learning_rate": 4e-4,
        "schedule": "exponential",
        "checkpoint": "best",
        "threads": 0,
    },
}
# What `online=True` changes. A stream's length is unknown to its learner, so the rate is constant.
ONLINE_RECIPES: dict[str, dict[str, Any]] = {
    "real": {"batch_size": 90, "learning_rate": 3e-3, "schedule": "constant"},
    "scenes": {"batch_size": 16, "learning_rate": 1.5e-3, "schedule": "constant"},
    "paper": {"schedule": "constant"},
}
ONE_PASS: dict[str, Any] = {
    "epochs": 1,
    "first_task_epochs": None,
    "joint_epochs": None,
    "min_steps": 0,
    "max_steps": None,
    "checkpoint": "last",
}


def choose_recipe(preset: str, dataset: str) -> str:
    require_choice("preset", preset, PRESETS)
    if preset == "paper":
        return "paper"
    return "scenes" if dataset == "scenes" else "real"


def make_settings(
    recipe: str, n_tasks: int, n_examples: int = SMALL_DATA, /, **overrides: Any
) -> Settings:
    online = overrides.get("online", False)
    values = RECIPES[recipe] | (ONLINE_RECIPES[recipe] if online else {})
    if recipe == "real" and n_examples < SMALL_DATA:
        values["batch_size"] = 45  # its steps would otherwise need so many epochs that it overfits
        values["width"] = 32
    if recipe == "paper" and "epochs" not in overrides:
        values["first_task_epochs"] = 40 if n_tasks == 5 else None
        values["joint_epochs"] = 26  # 30,000 batches of 15 of RefCOCO's 16,994 training images
    if "epochs" in overrides:
        values |= {"min_steps": 0, "max_steps": None}
    settings = Settings(**values | (ONE_PASS if online else {}) | overrides)
    for name, value in overrides.items():
        if online and value != ONE_PASS.get(name, value):
            raise InputError(f"An online run makes one pass, so leave out {name}={value!r}.")
    for name, (other, needed) in _ONLY_WITH.items():
        if getattr(settings, name) != getattr(Settings, name) and vars(settings)[other] != needed:
            raise InputError(f"{name} does nothing here. Add {other}={needed!r}, or leave it out.")
    return settings
