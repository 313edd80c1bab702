"""Puts a trainer and its journal where an earlier attempt, or a like run, left off."""

from time import monotonic
from typing import Any

from crec_lab.lab.runs.checkpoints import load_checkpoint
from crec_lab.lab.runs.journal import RESUME_FILE, Entries, Journal
from crec_lab.lab.runs.run import stage_file
from crec_lab.lab.runs.state import restore_learned
from crec_lab.optimizers import make_optimizer
from crec_lab.trainer import Progress


def resume(journal: Journal) -> None:
    trainer, device = journal.trainer, journal.trainer.settings.device
    if (journal.folder / RESUME_FILE).exists():
        saved = load_checkpoint(journal.folder / RESUME_FILE, device)
        if trainer.stream:
            trainer.tasks_done, trainer.progress.steps = saved["windows_done"], saved["steps"]
            trainer.optimizer = make_optimizer(trainer.model, trainer.new_optimizer)
            restore_learned(trainer.method, saved)
        else:
            trainer.tasks_done = len(saved["entries"]["stages"]) - 1
            stage = load_checkpoint(stage_file(journal.folder, trainer.tasks_done), device)
            restore_learned(trainer.method, stage)
        _take_over(journal, saved)
        return
    journal.before_training()
    own = journal.first_task
    if own and (beside := min(own.parents[1].glob(f"*/{own.name}"), default=None)):
        saved = load_checkpoint(beside, device)
        saved["entries"]["stages"] = journal.entries.stages  # stage 0 counts this method's state
        _take_over(journal, saved)


def _take_over(journal: Journal, saved: dict[str, Any]) -> None:
    trainer = journal.trainer
    journal.entries, journal.started_at = (
        Entries(**saved["entries"]),
        monotonic() - saved["seconds"],
    )
    if "progress" in saved:  # from within a task
        trainer.begin_task()  # it may have done more than the saved attributes show
        restore_learned(trainer.method, saved)
        trainer.progress, trainer.loader.was_read = Progress(**saved["progress"]), saved["was_read"]
    if "optimizer" in saved:
        trainer.optimizer.load_state_dict(saved["optimizer"])
