"""How much memory this user may take. On a hub or a cluster, that is far below the machine's."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def memory_limit() -> int:
    """In bytes. JupyterHub states its limit in MEM_LIMIT, and Linux enforces those of cgroups."""
    stated = [os.environ.get("MEM_LIMIT", "")]
    for file in _limit_files():
        with suppress(OSError):
            stated.append(file.read_text("ascii").strip())
    return min([psutil.virtual_memory().total, *(int(s) for s in stated if s.isdecimal())])


def _limit_files() -> list[Path]:
    """Of this process's group and those above it, in both versions of cgroups."""
    files = []
    for line in MEMBERSHIP.read_text("utf-8").splitlines() if MEMBERSHIP.exists() else []:
        _, controllers, group = line.split(":", 2)
        if controllers in ("", "memory"):
            name, own = "memory.limit_in_bytes" if controllers else "memory.max", Path(group[1:])
            files += [CGROUPS / controllers / level / name for level in (own, *own.parents)]
    return files
