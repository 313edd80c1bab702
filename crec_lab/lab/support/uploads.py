"""Lets a large photograph through. Jupyter drops a message of over 10 MiB without a word.

The wheel installs uploads.json, from which a Jupyter server loads this file as an extension.
"""

import os
from typing import Any

JUPYTERS_LIMIT, OUR_LIMIT = 10 * 2**20, 200 * 2**20
VARIABLE = "CREC_LAB_UPLOAD_BYTES"  # tells the kernels, which the server starts


def upload_limit() -> int:
    """In MB."""
    return int(os.environ.get(VARIABLE, JUPYTERS_LIMIT)) // 2**20


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: Any) -> None:
    """An administrator's own limit stays."""
    limit = server.web_app.settings.setdefault("websocket_max_message_size", OUR_LIMIT)
    os.environ[VARIABLE] = str(int(limit))  # Tornado takes a float too
