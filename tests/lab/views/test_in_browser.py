import shutil

import nbformat
import pytest
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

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
        "try:\n    crec_lab.run('finetune', benchmark, width=8, epochs=2000)\n"
        "except KeyboardInterrupt:\n    print('stop' + 'ped')",
        "crec_lab.run('finetune', benchmark, width=8, epochs=1)",
    ]
    with notebook_in_browser(tmp_path, cells) as browser:
        _, *explorers, training, after = browser.find_elements(By.CSS_SELECTOR, ".jp-CodeCell")
        first_curve = until(browser, lambda: picture(training))
        until(browser, lambda: picture(training) not in (first_curve, False, 0))
        assert training.find_elements(By.CSS_SELECTOR, ".widget-hprogress")
        command(browser, "notebook:interrupt-kernel")
        until(browser, lambda: "<Run: finetune" in after.get_property("textContent"))
        assert "stopped" in training.get_property("textContent")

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
