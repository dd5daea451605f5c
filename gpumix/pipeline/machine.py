"""How much memory this process may use."""

import os
from pathlib import Path

# By the controller that /proc/self/cgroup names, which is empty for version 2.
LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}


def machine_bytes(root: Path = Path("/")) -> int:
    """A container or a batch job may be allowed less than there is, by any cgroup above it."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    own = root / "proc/self/cgroup"
    for line in own.read_text().splitlines() if own.exists() else ():
        _, controller, path = line.split(":", 2)
        if controller not in LIMIT_FILES:
            continue
        group = Path(path.lstrip("/"))
        for place in group, *group.parents:
            file = root / "sys/fs/cgroup" / controller / place / LIMIT_FILES[controller]
            if file.exists() and (limit := file.read_text().strip()) != "max":
                limits.append(int(limit))
    return min(limits)


MACHINE_BYTES = machine_bytes()
