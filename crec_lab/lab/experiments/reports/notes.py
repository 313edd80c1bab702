"""What an experiment was measured on, and why its numbers are not the paper's."""

from crec_lab.config import make_settings
from crec_lab.lab.experiments.reports.experiments import NAMES, Experiment
from crec_lab.lab.runs.names import provenance

DECISIVE = ("width", "epochs", "batch_size", "learning_rate", "margin", "same_category_chance")


def notes_on(experiment: Experiment) -> list[str]:
    run = experiment.runs[0]
    measured_on, *caveats = provenance(experiment.runs)
    paper, features = vars(make_settings("paper", len(run.tasks))), run.data["source"]["features"]
    changed = [
        f"{name} {run.settings[name]} (paper: {paper[name]})"
        for name in DECISIVE
        if run.settings[name] != paper[name]
    ]
    notes = [f"Measured on {measured_on}", *caveats]
    if run.data["name"] not in NAMES:
        notes.append("The paper does not use this dataset.")
    elif run.online:
        notes.append("The paper has no online streams.")
    elif not experiment.paper_tasks:
        notes.append("The paper does not use these tasks.")
    notes.append(f"The paper has features of MAttNet's own Mask R-CNN, not {features}.")
    if changed:
        notes.append(f"Training differs too: {', '.join(changed)}.")
    return notes
