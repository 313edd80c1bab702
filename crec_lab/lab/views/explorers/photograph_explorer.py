"""The widget for a user's own photograph and words."""

import io
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import ipywidgets as widgets

from crec_lab.data.dataset import Dataset
from crec_lab.errors import InputError
from crec_lab.lab.analysis.choosing_runs import one_seed, teaching_order
from crec_lab.lab.analysis.grounder import WHAT_A_PHOTOGRAPH_NEEDS
from crec_lab.lab.analysis.photograph import ImageLike, Photograph, read_photograph
from crec_lab.lab.analysis.predictions import note_on_unknown
from crec_lab.lab.datasets.photos import as_displayed, open_photo
from crec_lab.lab.runs.rebuilding import benchmark_of
from crec_lab.lab.runs.run import Run
from crec_lab.lab.support.uploads import upload_limit
from crec_lab.lab.views.explorers.explorer import (
    Explorer,
    View,
    bands_of_five,
    checkbox,
    dropdown,
    method_ticks,
    slider,
    text,
    ticked_methods,
)
from crec_lab.lab.views.figures.photograph_plots import draw_drift
from crec_lab.lab.views.ground import ground_each_stage

HOW = (
    f"Upload a photograph of under {upload_limit()} MB, or give the path of any. "
    "It goes to no other service."
)
# This replaces the button's text, which counts files. The kernel hears of an upload only when all
# of it has arrived, so the browser shows the wait: the button has the focus until then.
BUTTON = """<style>
.crec-lab-upload {font-size: 0; width: 190px}
.crec-lab-upload::after {content: "Upload a photograph"; font-size: var(--jp-widgets-font-size)}
.crec-lab-upload:focus:not(:focus-visible)::after {content: "Waiting for the file…"}
</style>"""


def explore_photograph(
    runs: Run | Iterable[Run],
    image: ImageLike | None = None,
    expression: str = "",
    *,
    seed: int | None = None,
    vision: bool = False,
    **options: Any,
) -> Explorer:
    """Returns a widget that shows each method's pick in your own photograph, after each task.

    It takes the `runs` with one `seed`. `image`, `expression` and `vision` are what it starts with.
    They and the other `options` are as in `ground`.
    """
    by_method = one_seed(runs, seed)
    first = next(iter(by_method.values()))
    scenes = benchmark_of(first, None).dataset if first.data["name"] == "scenes" else None
    given: list[Any] = [image]  # or the latest upload

    def draw(
        explorer: Explorer,
        expression: str,
        stages: tuple[int, ...],
        vision: bool,
        path: str = "",
        page: int = 1,
        **ticked: bool,
    ) -> View:
        more, caption = options | {"vision": vision}, HOW
        if scenes:
            photograph, boxes, usual = _scene(scenes, explorer.limit("page", len(scenes.images)))
            more, caption, expression = (
                more | {"boxes": boxes},
                WHAT_A_PHOTOGRAPH_NEEDS,
                expression.strip() or usual,
            )
        elif (source := path.strip().strip("\"'") or given[0]) is None:
            return View(None, HOW)
        elif isinstance(source, InputError):
            raise source
        else:
            photograph = read_photograph(source)
            caption = f"This is {photograph.name}."
        if not expression.strip():
            return View(None, f"{photograph.name} is here. Now type which object you mean.")
        shown = [by_method[method] for method in ticked_methods(ticked)]
        explorer.caption.value = "Looking…"  # the first photograph waits for the detector
        rows = ground_each_stage(shown, photograph, expression, **more)
        unknown = note_on_unknown(rows[0][0].unknown_words, rows[0][0].vision)
        return View(draw_drift(shown, rows, stages), f"{unknown} {caption}".strip())

    def take_upload(_change: object) -> None:
        if not upload.value:
            return
        name, content = _only_file(upload.value)
        try:
            given[0] = Photograph(as_displayed(io.BytesIO(content), name), name)
        except InputError as error:
            given[0] = error
        upload.set_trait("value", type(upload.value)())  # or the same file again would not count
        explorer.controls["path"].value = ""
        explorer.refresh()
        row = explorer.children[0]
        controls, row.children = row.children, ()
        row.children = controls  # drawn again, the button has lost the focus

    upload = widgets.FileUpload(accept="image/*,.heic", description="Photograph")
    upload.add_class("crec-lab-upload")
    upload.observe(take_upload, "value")
    source = {"upload": upload, "path": text("or its path", "photos/kitchen.jpg, then Enter")}
    singles = [(f"{stage} alone", (stage,)) for stage in range(1, len(first.tasks) + 1)]
    stages = dropdown("After tasks", [*bands_of_five(len(first.tasks)), *singles])
    order = teaching_order(by_method)
    rows = [
        ({"page": slider("Scene", 1, 1, 1)} if scenes else source) | {"stages": stages},
        {"expression": text("Your expression", "the dog on the left, then Enter", expression)}
        | {"vision": checkbox("look at the pixels", vision)}
        | method_ticks(order, order[:2]),
    ]
    explorer = Explorer(rows, draw)
    with suppress(InputError):  # `draw` names a model that cannot be built
        if all(run.model().reads_text_vectors for run in by_method.values()):
            explorer.show_only([], ["vision"])  # they have the match already
    explorer.children += (widgets.HTML(BUTTON, layout={"display": "none"}),)
    return explorer


def _only_file(value: Any) -> tuple[str, bytes]:
    """ipywidgets 7 gives a dict by name, and 8 a tuple."""
    if isinstance(value, dict):
        [(name, file)] = value.items()
        return name, file["content"]
    return value[0]["name"], bytes(value[0]["content"])


def _scene(dataset: Dataset, page: int) -> tuple[Photograph, list[Any], str]:
    """Its pixels, its boxes and one of its expressions. The test scenes come first."""
    position, objects = len(dataset.images) - page, dataset.objects
    rows, image = objects.of_image(position), dataset.images[position]
    names = [dataset.categories[category].name for category in objects.category[rows]]
    boxes = [(*box, name) for box, name in zip(objects.xywh[rows].tolist(), names, strict=True)]
    said = next(example.text for example in dataset.examples if example.image == position)
    return Photograph(open_photo(dataset, image), image.file_name), boxes, said
