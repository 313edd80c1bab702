"""Resumes an interrupted run, or reuses a first task that another run has trained already."""

from time import monotonic
from typing import Any

from crec_lab.lab.method_names import METHODS
from crec_lab.lab.runs.checkpoints import load_checkpoint
from crec_lab.lab.runs.identity import is_patched
from crec_lab.lab.runs.recorder import RESUME_FILE, RunRecorder, TrainingLog
from crec_lab.lab.runs.run import stage_file
from crec_lab.lab.runs.state import restore_learned
from crec_lab.lab.support.fingerprints import fingerprint
from crec_lab.methods.method import Method
from crec_lab.methods.options import UNSET, options_of
from crec_lab.optimizers import make_optimizer
from crec_lab.trainer import Progress

_NAMES = "finetune mas ewc w-im n-em m-em er dmm n-im+n-em lwf agem der++ experts"
BEGIN_AS_FINETUNING = [METHODS[name][0] for name in _NAMES.split()]


def resume(recorder: RunRecorder) -> None:
    trainer, device = recorder.trainer, recorder.trainer.settings.device
    if (recorder.folder / RESUME_FILE).exists():
        saved = load_checkpoint(recorder.folder / RESUME_FILE, device)
        if trainer.stream:
            trainer.tasks_done, trainer.progress.steps = saved["windows_done"], saved["steps"]
            trainer.optimizer = make_optimizer(trainer.model, trainer.new_optimizer)
            restore_learned(trainer.method, saved)
        else:
            trainer.tasks_done = len(saved["entries"]["stages"]) - 1
            stage = load_checkpoint(stage_file(recorder.folder, trainer.tasks_done), device)
            restore_learned(trainer.method, stage)
        _take_over(recorder, saved)
        return
    recorder.before_training()
    own = recorder.first_task
    if own and (beside := min(own.parents[1].glob(f"*/{own.name}"), default=None)):
        saved = load_checkpoint(beside, device)
        saved["entries"]["stages"] = recorder.log.stages  # stage 0 counts this method's state
        _take_over(recorder, saved)


def _take_over(recorder: RunRecorder, saved: dict[str, Any]) -> None:
    trainer = recorder.trainer
    recorder.log, recorder.started_at = (
        TrainingLog(**saved["entries"]),
        monotonic() - saved["seconds"],
    )
    if "progress" in saved:  # from within a task
        trainer.begin_task()  # it may have done more than the saved attributes show
        restore_learned(trainer.method, saved)
        trainer.progress, trainer.loader.was_read = Progress(**saved["progress"]), saved["was_read"]
    if "optimizer" in saved:
        trainer.optimizer.load_state_dict(saved["optimizer"])


def begins_as_finetuning(method: Method) -> bool:
    """Most methods have nothing to remember during the first task, so they train it alike.

    Only the lab's own, unchanged classes count: a subclass or a filled buffer could differ.
    """
    if type(method) not in BEGIN_AS_FINETUNING or is_patched():
        return False
    fresh = type(method)(**options_of(method))
    del vars(fresh)[UNSET]
    return fingerprint(method, set()).digest == fingerprint(fresh, set()).digest
