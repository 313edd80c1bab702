"""The `crec-lab` command."""

import atexit
import gc
import io
import logging
import sys
from collections.abc import Sequence

from crec_lab.cli.arguments import make_parser
from crec_lab.errors import InputError
from crec_lab.lab.support.files import advice_for


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # not every console has "±"
        sys.stdout.reconfigure(errors="replace")
    atexit.register(gc.freeze)  # spares the exit a last walk through all of torch
    options = vars(make_parser().parse_args(arguments))
    log, handler = logging.getLogger("crec_lab"), logging.StreamHandler()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        options.pop("command")(**options)
    except InputError as error:
        sys.exit(f"crec-lab: {error}")
    except OSError as error:
        sys.exit(f"crec-lab: {error}. {advice_for(error)}.")
    except KeyboardInterrupt as error:
        advice = getattr(error, "__notes__", ["Finished work is kept."])
        print("crec-lab: interrupted.", *advice, file=sys.stderr)
        sys.exit(130)
    finally:
        log.removeHandler(handler)
