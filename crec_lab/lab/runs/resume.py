"""Resumes an interrupted run, or reuses a first task that another run has trained already."""

from time import monotonic
from typing import Any

from crec_lab.lab.runs.checkpoints import load_checkpoint
from crec_lab.lab.runs.recorder import RESUME_FILE, RunRecorder, TrainingLog
from crec_lab.lab.runs.run import stage_file
from crec_lab.lab.runs.state import restore_learned
from crec_lab.optimizers import make_optimizer
from crec_lab.trainer import Progress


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
            file = stage_file(recorder.folder, trainer.tasks_done)
            restore_learned(
                trainer.method, load_checkpoint(file, device, saved["entries"]["hashes"][-1])
            )
        _take_over(recorder, saved)
        return
    recorder.before_training()
    own = recorder.first_task
    if own and (beside := min(own.parents[1].glob(f"*/{own.name}"), default=None)):
        saved = load_checkpoint(beside, device)
        # Stage 0 is this method's own.
        saved["entries"] |= {"stages": recorder.log.stages, "hashes": recorder.log.hashes}
        if saved["file"] == own.name:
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
