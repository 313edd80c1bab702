"""Drives a real JupyterLab, on loopback, in headless Chromium."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import nbformat
from selenium import webdriver
from selenium.webdriver.common.utils import free_port
from selenium.webdriver.support.ui import WebDriverWait

CHROMIUM, DRIVER = shutil.which("chromium"), shutil.which("chromedriver")
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


@contextmanager
def notebook_in_browser(folder, cells, window=(1280, 1300)):
    """Yields the browser, with the cells running."""
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    notebook = nbformat.v4.new_notebook(
        cells=list(map(nbformat.v4.new_code_cell, cells)), metadata=kernel
    )
    nbformat.write(notebook, folder / "test.ipynb")
    (settings := folder / "settings/@jupyterlab/notebook-extension").mkdir(parents=True)
    (settings / "tracker.jupyterlab-settings").write_text('{"windowingMode": "none"}')
    (settings := folder / "settings/@jupyterlab/apputils-extension").mkdir()
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
    with _server(folder) as address, _browser() as browser:
        browser.set_window_size(*window)
        browser.get(address)
        is_ready = (
            "return window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus"
        )
        WebDriverWait(browser, 180).until(lambda _: browser.execute_script(is_ready) == "idle")
        command(browser, "notebook:run-all-cells")
        yield browser


def command(browser, name, **arguments):
    browser.execute_script("window.jupyterapp.commands.execute(...arguments)", name, arguments)


@contextmanager
def _server(folder):
    places = {
        "JUPYTER_RUNTIME_DIR": "runtime",
        "JUPYTERLAB_SETTINGS_DIR": "settings",
        "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
    }
    options = (
        "--no-browser --allow-root --ip=127.0.0.1 --expose-app-in-browser --LabApp.news_url=None"
    )
    options += " --LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"
    options += " --LabApp.extension_manager=readonly"
    options += f" --port={free_port()}"  # two servers that start together would both take 8888
    server = subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *options.split()],
        cwd=folder,
        env=os.environ | {name: str(folder / place) for name, place in places.items()},
    )
    try:
        record = folder / f"runtime/jpserver-{server.pid}.json"
        WebDriverWait(None, 120).until(lambda _: record.exists())
        time.sleep(1)  # the record appears just before the server answers
        running = json.loads(record.read_text())
        yield f"{running['url']}lab/tree/test.ipynb?token={running['token']}"
    finally:
        server.terminate()
        server.wait(60)


def _browser():
    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in FLAGS.split() + ["--no-sandbox"] * is_root:
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(DRIVER))
