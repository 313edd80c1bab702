"""What each command does. Imports wait until then, so that --help answers at once."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import crec_lab
from crec_lab.config import DEFAULT_METHODS, SETTING_NAMES
from crec_lab.errors import InputError, require_choice
from crec_lab.lab.support.files import write_whole
from crec_lab.lab.support.places import CACHE_KINDS, cache_folder, user_path

OWL_VIT = "--features hf:google/owlvit-base-patch32"


def splits(tasks: str | None = None, csv: bool = False, **dataset: Any) -> None:
    """Count each task's expressions, refs and images."""
    from crec_lab.lab.support.spreadsheets import to_csv

    table = crec_lab.count_tasks(crec_lab.load_dataset(**dataset), tasks)
    print(to_csv(table).rstrip() if csv else table.to_string(index=False))


def template(export: str, out: str = "expressions.csv") -> None:
    """List a COCO export's objects in a CSV, with an empty column for your expressions."""
    from crec_lab.lab.datasets.template import write_template

    count = write_template(user_path(export).resolve(), user_path(out))
    print(f"Wrote {out}, with a line for each of {count} objects. Fill in its last column, then:")
    print(f'crec-lab compare --data "{export}" --expressions "{out}"')


def extract(
    data: str | None = None,
    dataset: str | None = None,
    split_by: str | None = None,
    expressions: str | None = None,
    preset: str = "laptop",
    **feature_options: Any,
) -> None:
    """Extract region features now, so that later runs find them ready."""
    from crec_lab.lab.features.feature_options import choose_options
    from crec_lab.lab.features.regions import prepare_regions

    options = choose_options(preset, data is not None, feature_options)
    if options.features in ("labels", "blind"):
        raise InputError(f"The features {options.features} need no extraction. Try {OWL_VIT}.")
    regions = prepare_regions(
        crec_lab.load_dataset(data, dataset=dataset, split_by=split_by, expressions=expressions),
        options,
    )
    print(f"The features are ready in {cache_folder() / 'features'}.", *regions.caveats, sep="\n")


def compare(
    methods: Sequence[str] = DEFAULT_METHODS,
    seeds: Sequence[int] = (0,),
    preset: str = "laptop",
    settings: Iterable[tuple[str, Any]] = (),
    workers: int | None = None,
    out: str = "results",
    baseline: Sequence[str] = (),
    **options: Any,
) -> None:
    """Train methods through the tasks, and report how much each forgets."""
    from crec_lab.lab.analysis.differences import describe_intervals, note_on_stopping
    from crec_lab.lab.experiments.finishing import finish
    from crec_lab.lab.experiments.run_spec import RunSpec
    from crec_lab.lab.experiments.tables import differences_as_text
    from crec_lab.lab.runs.provenance import provenance
    from crec_lab.lab.support.spreadsheets import write_csv
    from crec_lab.lab.views.progress import show_progress
    from crec_lab.lab.views.style import png

    overrides = {name: options.pop(name) for name in SETTING_NAMES if name in options}
    overrides |= dict(settings)
    spec = RunSpec(methods, seeds, preset, overrides)  # checked before any long wait
    spec.workers(workers)
    for name in baseline:
        require_choice("baseline", name, spec.plain_names)
    folder = user_path(out)
    folder.mkdir(parents=True, exist_ok=True)
    benchmark = crec_lab.load_benchmark(preset=preset, device=overrides.get("device"), **options)
    runs = finish([spec], benchmark, folder / "runs", workers, show_progress)
    print(crec_lab.summary_table(runs).rename_axis(columns=None).to_string())
    if len(seeds) > 1:
        print("± is the standard deviation over the seeds.")
    print("", crec_lab.accuracy_by_task(runs).to_string(), sep="\n")
    names = spec.plain_names
    baseline = (
        baseline or [name for name in ("finetune", "first-task") if name in names] or names[:1]
    )
    figures: dict[str, Any] = {"forgetting.png": crec_lab.plot_forgetting(runs)}
    if len(table := crec_lab.differences(runs, baseline)):
        print("", differences_as_text(table).to_string(), describe_intervals(table), sep="\n")
        figures["differences.png"] = crec_lab.plot_differences(runs, baseline)
    print("", *filter(None, [note_on_stopping(runs), *provenance(runs)]), sep="\n")
    write_csv(crec_lab.results_table(runs), folder / "results.csv")
    for name, figure in figures.items():
        write_whole(folder / name, png(figure))
    print(f"Wrote these files to {folder}: {', '.join(['results.csv', *figures])}")


def sweep(
    grid: str,
    data: str = "data",
    out: str = "results",
    workers: int | None = None,
    slurm: bool = False,
    dry_run: bool = False,
) -> None:
    """Train a grid of runs, here or on Slurm. Finished runs are skipped."""
    from crec_lab.lab.experiments.reports.grouping import find_experiments
    from crec_lab.lab.experiments.sweeps.grid import read_grid
    from crec_lab.lab.experiments.sweeps.sweep import run_sweep

    planned = read_grid(grid, data)
    failures = run_sweep(planned, Path(out), workers, slurm, dry_run)
    for reason in dict.fromkeys(reason for _, reason in failures):
        print(reason, *(f"  {cell}" for cell, why in failures if why == reason), sep="\n")
    if failures:
        raise InputError(f"{len(failures)} of the runs failed. The same command tries them again.")
    if not dry_run:
        if any(point.tuned for point in planned.points):
            for experiment in find_experiments(crec_lab.load_runs(out)):
                print(experiment.title, *experiment.searches, sep="\n  ")
        print(f'For tables and curves: crec-lab report "{out}"')


def report(runs: str, out: str | None = None, baseline: Sequence[str] | None = None) -> None:
    """Turn a folder of runs into the paper's tables and curves."""
    from crec_lab.lab.views.report import write_report

    folder = user_path(out) if out else user_path(runs) / "report"
    page = write_report(crec_lab.load_runs(runs), folder, baseline)
    print(f"Wrote {page}, with CSV, LaTeX and figures.")


def ground(
    run: str, image: str, expression: str, out: str = "grounding.png", **options: Any
) -> None:
    """Find what the words describe in a photograph, and draw the pick after each task."""
    from crec_lab.lab.analysis.choosing_runs import one_seed
    from crec_lab.lab.analysis.predictions import note_on_unknown
    from crec_lab.lab.views.figures.photograph_plots import draw_drift
    from crec_lab.lab.views.ground import ground_each_stage

    path = user_path(out)
    if path.resolve() == user_path(image).resolve():
        raise InputError(f"{out} is the photograph itself. Give another --out.")
    runs = list(one_seed(crec_lab.load_runs(run), options.pop("seed", None)).values())
    rows = ground_each_stage(runs, image, expression, **options)
    for asked, row in zip(runs, rows, strict=True):
        for answer in row:
            when = "" if asked.joint else f", after task {answer.stage}"
            where = answer.box and "at x {:.0f}, y {:.0f}, size {:.0f}x{:.0f}".format(*answer.box)
            print(f"{answer.method}{when}: {answer.category or 'nothing'} {where or 'was found'}")
    if rows[0][0].unknown_words:
        print(note_on_unknown(rows[0][0].unknown_words, rows[0][0].vision))
    write_whole(path, draw_drift(runs, rows).png())
    print(f"Wrote {out}.")


def handout(folder: str) -> None:
    """Write the students' copies of the notebooks. Existing files are left alone."""
    from crec_lab.course.handout import write_handouts

    written, kept = write_handouts(user_path(folder))
    print(f"Wrote {len(written)} notebooks to {folder}, and kept {len(kept)} that were there.")


def prepare(
    folder: str, data: str | None = None, detector: bool = False, vision: bool = False
) -> None:
    """Make the course's data and runs once, in a folder that a whole class can read."""
    from crec_lab.course.prepare import prepare_folder

    home = user_path(folder).resolve()
    prepare_folder(home, None if data is None else user_path(data), detector, vision)
    print(f"Ready. Students use it by setting CREC_LAB_PREPARED={home}")


def diagrams(folder: str) -> None:
    """Write the course's diagrams as PNG and PDF files, for slides."""
    from crec_lab.course.diagrams import DIAGRAMS, diagram

    home = user_path(folder)
    home.mkdir(parents=True, exist_ok=True)
    for name in DIAGRAMS:
        for suffix in ("png", "pdf"):
            diagram(name).savefig(home / f"{name}.{suffix}", dpi=200)
    print(f"Wrote {len(DIAGRAMS)} diagrams to {folder}.")


def grade(folder: str, out: str = "grades.csv") -> None:
    """Mark submitted notebooks by their checks' saved results. No student's code runs."""
    from crec_lab.course.grading import grade_folder

    table = grade_folder(user_path(folder), user_path(out))
    print(f"Wrote {out}. Students: {table.student.nunique()}. Rows: {len(table)}.")


def doctor(detector: bool = False, vision: bool = False) -> None:
    """Check that this computer is ready for the notebooks."""
    from crec_lab.course.doctor import examine

    examine(detector, vision)


def fetch(
    dataset: str,
    to: str = "data",
    images: int | str | None = None,
    seed: int = 0,
    mirror: str | None = None,
    sha256: str | None = None,
) -> None:
    """Download a dataset's annotations, and some or all of its photographs."""
    from crec_lab.lab.datasets.downloads import fetch_annotations, fetch_photos
    from crec_lab.lab.datasets.refer import OFFICIAL_SPLIT_BY
    from crec_lab.lab.datasets.subset import balanced_images, write_subset

    folder = user_path(to)
    data = fetch_annotations(dataset, folder, mirror, sha256)
    if images == "all":
        fetch_photos(crec_lab.load_dataset(data).images, folder, mirror)
    elif images is not None:
        whole = crec_lab.load_dataset(data)
        chosen = balanced_images(whole, int(images), seed)
        fetch_photos([whole.images[image] for image in chosen], folder, mirror)
        data = folder / f"{dataset}-{images}-seed{seed}"
        write_subset(whole, chosen, data / dataset, OFFICIAL_SPLIT_BY[dataset])
    features = "" if images is None else f" {OWL_VIT}"
    print(f'Ready. Try: crec-lab compare --data "{data}"{features}')


def cache(clear: str | None = None) -> None:
    """List what the cache holds, or clear it."""
    from crec_lab.lab.runs.cache import entries, remove, size_of

    total = 0
    for entry in entries([clear] if clear and clear != "all" else CACHE_KINDS):
        size, fate = size_of(entry), ""
        if clear:
            fate = "  removed" if remove(entry) else "  in use, so kept"
        total += size * entry.exists()
        print(f"{size / 1e6:10,.1f} MB  {entry.parent.name}/{entry.name}{fate}")
    print(f"{total / 1e6:10,.1f} MB  {'of those left in' if clear else 'in'} {cache_folder()}")
