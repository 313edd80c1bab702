import base64
import re
import shutil
from functools import partial

import nbformat
import numpy as np
import PIL.Image
import pytest
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

import crec_lab
from tests.lab.views.jupyterlab import CHROMIUM, DRIVER, command, notebook_in_browser

pytestmark = pytest.mark.skipif(
    not (CHROMIUM and DRIVER), reason="needs chromium and chromedriver on the PATH"
)

# Each explorer, a dropdown of it, and the option to choose.
MOVES = [
    ("explore_tasks(benchmark)", "Show", "Images"),
    ("explore_forgetting(runs)", "Show", "Accuracy matrix"),
    ("explore_grounding(runs)", "Show", "Why"),
    ("explore_buffer(runs)", "Show", "scores"),
    ("explore_importance(runs)", "Show", "layers"),
]
CLOCK = re.compile(r"50%[^:]*(\d\d:\d\d)<")
ERROR = "[data-mime-type='application/vnd.jupyter.stderr']"
NOTEBOOK = "window.jupyterapp.shell.currentWidget.content"


def until(browser, condition):
    wait = WebDriverWait(browser, 180, ignored_exceptions=[StaleElementReferenceException])
    return wait.until(lambda _: condition())


def picture(cell):
    """The address of the cell's one picture, once it has loaded."""
    images = cell.find_elements(By.CSS_SELECTOR, "img.widget-image")
    return (
        len(images) == 1
        and images[0].get_property("naturalWidth")
        and images[0].get_attribute("src")
    )


def test_each_explorer_follows_its_controls_and_training_can_be_interrupted(runs, tmp_path):
    cells = [
        f"import crec_lab\nfolders = {[str(run.folder) for run in runs]}\n"
        "runs = [crec_lab.load_runs(folder)[0] for folder in folders]\n"
        "benchmark = crec_lab.load_benchmark(**runs[0].data['source'])",
        *(f"crec_lab.{call}" for call, _, _ in MOVES),
        "class Slow(crec_lab.Method):\n"
        "    def begin_task(self, task): return task._replace(epochs=20_000)\n"
        "crec_lab.compare(['finetune', Slow], benchmark, width=8, epochs=1, workers=1)",
        "crec_lab.run('finetune', benchmark, width=8, epochs=1)",
    ]
    with notebook_in_browser(tmp_path, cells) as browser:
        _, *explorers, training, after = browser.find_elements(By.CSS_SELECTOR, ".jp-CodeCell")
        first_curve = until(browser, lambda: picture(training))
        until(browser, lambda: picture(training) not in (first_curve, False, 0))
        assert training.find_elements(By.CSS_SELECTOR, ".widget-hprogress")
        clocks = set()  # after the quick run has made the bar jump to its middle
        words = partial(training.get_property, "textContent")
        until(browser, lambda: clocks.update(CLOCK.findall(words())) or len(clocks) > 3)
        command(browser, "notebook:interrupt-kernel")
        [error] = until(browser, lambda: training.find_elements(By.CSS_SELECTOR, ERROR))
        line = error.get_property("textContent").strip()
        assert line.startswith("Interrupted. If you run it again, Slow will start anew.")
        browser.execute_script(f"{NOTEBOOK}.activeCellIndex = {len(cells) - 1}")
        command(browser, "notebook:run-cell")
        until(browser, lambda: "<Run: finetune" in after.get_property("textContent"))

        for cell, (_, label, option) in zip(explorers, MOVES, strict=True):
            before = until(browser, lambda cell=cell: picture(cell))
            menu = cell.find_element(By.XPATH, f".//label[text()='{label}']/following::select")
            browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", menu)
            Select(menu).select_by_visible_text(option)
            until(browser, lambda cell=cell, before=before: picture(cell) not in (before, False, 0))

        grounding, typed = explorers[2], "<script>document.title='x'</script> $x^2$"
        box = grounding.find_element(By.CSS_SELECTOR, "input[type=text]")
        browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", box)
        box.send_keys(typed, Keys.ENTER)
        until(browser, lambda: typed in grounding.text)
        assert not grounding.find_elements(By.TAG_NAME, "script")


def test_a_saved_notebook_reopens_with_its_pictures_and_no_error(runs, tmp_path):
    cells = [
        f"import crec_lab\nrun = crec_lab.load_runs({str(runs[2].folder)!r})[0]\n"
        "benchmark = crec_lab.load_benchmark(**run.data['source'])\n"
        "crec_lab.run('finetune', benchmark, width=8, epochs=1, reuse=False)",
        "explorer = crec_lab.explore_grounding([run])\nexplorer",
        "explorer.controls['expression'].value = 'my own words'\nprint('all', 'typed')",
    ]

    def shown(selector):
        return [e for e in browser.find_elements(By.CSS_SELECTOR, selector) if e.is_displayed()]

    with notebook_in_browser(tmp_path, cells) as browser:
        until(browser, lambda: "all typed" in browser.page_source and shown("img.widget-image"))
        until(browser, lambda: not shown(".crec-lab-still"))
        command(browser, "docmanager:save")
        until(browser, lambda: "crec-lab-still" in (tmp_path / "test.ipynb").read_text())
        shutil.copy(tmp_path / "test.ipynb", tmp_path / "reopened.ipynb")  # with another kernel
        command(browser, "docmanager:open", path="reopened.ipynb")
        until(browser, lambda: "model not found" in browser.page_source)
        [picture] = until(browser, lambda: shown(".crec-lab-still img"))
        page = shown(".jp-NotebookPanel")[0].text
        assert picture.get_property("naturalWidth") and "my own words" in page
        assert "Error displaying" not in page and "Loading widget" not in page
    assert "widgets" not in nbformat.read(tmp_path / "reopened.ipynb", 4).metadata


def test_a_large_upload_is_answered_saved_and_fits_a_laptops_screen(tiny, tmp_path):
    run = crec_lab.run("finetune", tiny, epochs=1)
    noise = np.random.default_rng(0).integers(256, size=(2000, 2200, 3), dtype=np.uint8)
    PIL.Image.fromarray(noise).save(large := tmp_path / "large.png", compress_level=0)
    (broken := tmp_path / "broken.png").write_bytes(b"no picture")
    assert large.stat().st_size > 12 * 2**20
    cells = [
        f"import crec_lab\nrun = crec_lab.load_runs({str(run.folder)!r})[0]\n"
        "boxes = [(0, 0, 900, 900, 'dog'), (1000, 0, 900, 900, 'dog')]\n"
        "crec_lab.explore_photograph(run, expression='left one', boxes=boxes)"
    ]

    def cell():
        return browser.find_element(By.CSS_SELECTOR, ".jp-CodeCell")

    def button_text():
        button = cell().find_element(By.CSS_SELECTOR, ".widget-upload")
        return browser.execute_script(
            "return getComputedStyle(arguments[0], '::after').content", button
        )

    def upload(file):
        # The widget's input is not in the page, and a click on it would open the system's dialog.
        browser.execute_script(
            "HTMLInputElement.prototype.click = function () {document.body.append(this)}"
        )
        until(browser, lambda: cell().find_elements(By.CSS_SELECTOR, ".widget-upload"))[0].click()
        assert "Waiting for the file" in button_text()
        browser.find_element(By.CSS_SELECTOR, "body > input[type=file]").send_keys(str(file))

    def choose(stages):
        before = until(browser, lambda: picture(cell()))
        Select(cell().find_element(By.TAG_NAME, "select")).select_by_visible_text(stages)
        until(browser, lambda: picture(cell()) not in (before, False, 0))

    def saved_height():
        command(browser, "docmanager:save")
        outputs = nbformat.read(tmp_path / "test.ipynb", 4).cells[0].outputs
        png = base64.b64decode(outputs[-1].data.get("image/png", "")) if outputs else b""
        return int.from_bytes(png[20:24])

    with notebook_in_browser(tmp_path, cells, (1366, 768)) as browser:
        until(browser, lambda: "under 200 MB" in cell().text)
        upload(broken)
        until(browser, lambda: "broken.png (not a known format)" in cell().text)
        until(browser, lambda: "Upload a photograph" in button_text())
        upload(large)
        choose("2 alone")
        assert "This is large.png." in cell().text and "Upload a photograph" in button_text()
        image = cell().find_element(By.CSS_SELECTOR, "img.widget-image")
        until(browser, lambda: saved_height() == image.get_property("naturalHeight"))
        room = browser.find_element(By.CSS_SELECTOR, ".jp-WindowedPanel-outer").size["height"]
        assert cell().find_element(By.CSS_SELECTOR, ".widget-vbox").size["height"] <= room

        browser.refresh()
        until(browser, lambda: browser.find_elements(By.CSS_SELECTOR, "img.widget-image"))
        choose("1 alone")
        until(browser, lambda: "saving keeps an older picture" in cell().text)
