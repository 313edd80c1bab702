"""Draws the README's picture: a forgotten example whose scene has other people in it."""

from pathlib import Path

import crec_lab
from crec_lab.lab.analysis.predictions import CheckpointPredictions
from crec_lab.lab.views.figures.grounding_plots import draw_grounding

benchmark = crec_lab.load_benchmark()
dataset = benchmark.dataset
answers = CheckpointPredictions(crec_lab.compare(["finetune", "dmm"], benchmark), benchmark, 0)
forgotten = answers.ids[answers.filters()["finetune forgot it, dmm kept it"] & (answers.task == 1)]
by_colour = [id for id in forgotten if dataset.examples[id].text.startswith("person in")]
largest = max(by_colour, key=lambda id: dataset.objects.xywh[dataset.examples[id].region, 3])
figure = draw_grounding(answers, largest, None, None, stages=[1, 5])
figure.savefig(Path(__file__).parents[1] / "docs/grounding.png")
