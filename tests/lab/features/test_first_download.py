"""A model's first download, from a stand-in for the hub on this computer."""

import hashlib
import json
import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from tests.lab.features.test_vision_language import save_small_model

# Each line of input is one click on the explorer's switch. The hub's address is read on import.
EXPLORER = """
import sys, crec_lab
explorer = crec_lab.explore_photograph(crec_lab.load_runs(sys.argv[1]))
for _ in sys.stdin:
    explorer.controls["vision"].value = False
    explorer.controls["vision"].value = True
    print(explorer.figure is not None, ascii(explorer.caption.value), flush=True)
"""


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        name = self.path.partition("?")[0].rpartition("/")[2]
        self.server.asked.append(name)
        content = self.server.files.get(name) if "/resolve/" in self.path else None
        if name in self.server.failing and self.command == "GET":
            return self.send_error(403)
        is_listing = "/tree/" in self.path
        self.send_response(200 if content or is_listing else 404)
        self.send_header("X-Repo-Commit", "0" * 40)
        if content:
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
        else:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.send_header("Content-Length", str(len(content := content or b"[]")))
        self.end_headers()
        return self.wfile.write(content if self.command == "GET" else b"")

    do_GET = do_HEAD


@pytest.fixture
def hub(tmp_path):
    folder = save_small_model(tmp_path / "model", "OwlViT")
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        files = {file.name: file.read_bytes() for file in folder.iterdir()}
        vocabulary = json.loads(files.pop("tokenizer.json"))["model"]["vocab"]
        files |= {"vocab.json": json.dumps(vocabulary).encode(), "merges.txt": b"#version: 0.2\n"}
        server.files, server.failing, server.asked = files, set(), []
        Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_an_explorer_names_a_failed_download_and_the_next_click_carries_on(hub, runs, tmp_path):
    kept = {
        k: v for k, v in os.environ.items() if not k.startswith("HF_") and "PROXY" not in k.upper()
    }
    variables = kept | {
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
        "HF_HOME": str(tmp_path / "downloads"),
        "CREC_LAB_VISION": "someone/owl",
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    command = [sys.executable, "-c", EXPLORER, runs[2].folder]
    with subprocess.Popen(command, env=variables, **pipes) as explorer:

        def click(*failing):
            hub.failing, hub.asked = set(failing), []
            print(file=explorer.stdin)
            return explorer.stdout.readline()

        for name in ("config.json", "merges.txt", "model.safetensors"):
            answer = click(name)
            assert answer.startswith("False") and "Cannot load someone/owl" in answer
            assert name in hub.asked
        assert click().startswith("True") and "model.safetensors" in hub.asked
        assert click().startswith("True") and hub.asked == []
