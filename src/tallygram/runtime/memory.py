"""The memory budget: what the user allows, or what the machine and its container really have free."""

import contextlib
import math
import re
from functools import cached_property
from pathlib import Path

from tallygram.errors import TallygramError
from tallygram.runtime.parallel import thread_count

MIB = 1 << 20
_PROGRAM_BYTES = 130 * MIB  # Python, NumPy and Numba, before any work.
_THREAD_BYTES = 24 * MIB  # One thread's blocks in hand.
_LEAST_WORKING_BYTES = 32 * MIB
_SURELY_FREE = 128 * MIB  # Work this small does not wait to ask the system.
_SHARE_OF_FREE = 0.8
_SIZE = re.compile(r"\s*(\d+\.?\d*)\s*([KMGT])(?:i?B)?\s*", re.IGNORECASE)


def parse_size(size: str | int) -> int:
    """Bytes, or text such as 512M or 2G, in powers of 1024."""
    if isinstance(size, int):
        return size
    if not (found := _SIZE.fullmatch(str(size))):
        raise TallygramError(f"--memory takes a size with its unit, such as 512M or 2G, not {size!r}.")
    return int(float(found[1]) * 1024 ** ("KMGT".index(found[2].upper()) + 1))


def size_text(size: int) -> str:
    return f"{math.ceil(size / MIB)}M" if size < 4096 * MIB else f"{math.ceil(size / MIB / 102.4) / 10:g}G"


def container_room(root: Path = Path("/")) -> int | None:
    """The least that any control group of this process has left, not counting file cache that it can drop."""
    rooms = []
    with contextlib.suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            names = (
                ("memory.limit_in_bytes", "memory.usage_in_bytes") if controllers else ("memory.max", "memory.current")
            )
            for level in [Path(group), *Path(group).parents] if controllers in ("", "memory") else []:
                folder = root / "sys/fs/cgroup" / controllers / str(level).lstrip("/")
                with contextlib.suppress(OSError, ValueError):  # No such group is mounted, or its limit is "max".
                    limit, used = (int((folder / name).read_text()) for name in names)
                    cached = re.findall(
                        r"^(?:in)?active_file (\d+)", (folder / "memory.stat").read_text(), re.MULTILINE
                    )
                    rooms.append(limit - used + sum(map(int, cached)))
    return min(rooms, default=None)


def available_memory() -> int:
    import psutil

    process, rooms = psutil.Process(), [psutil.virtual_memory().available, container_room()]
    if hasattr(psutil, "RLIMIT_AS") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        rooms.append((limit - process.memory_info().vms) // 2)  # Threads reserve far more addresses than they use.
    return min(room for room in rooms if room is not None)


def return_freed_memory() -> None:
    """glibc keeps freed blocks for reuse, where they would count against the next stage's budget."""
    import ctypes

    with contextlib.suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)


class Budget:
    """A limit on the whole process. `working` is what is left of it for data."""

    def __init__(self, memory: str | int | None = None) -> None:
        self._given = None if memory is None else parse_size(memory)
        self.threads = thread_count()
        if self._given is not None:
            self.threads = max(1, min(self.threads, (self._given - _PROGRAM_BYTES) // (4 * _THREAD_BYTES)))
            self.require(_LEAST_WORKING_BYTES, "Running at all")

    @property
    def _overhead(self) -> int:
        return _PROGRAM_BYTES + self.threads * _THREAD_BYTES

    @cached_property
    def working(self) -> int:
        if self._given is None:
            return max(int(_SHARE_OF_FREE * available_memory()) - self.threads * _THREAD_BYTES, _SURELY_FREE)
        return self._given - self._overhead

    def holds(self, size: int) -> bool:
        return (self._given is None and size <= _SURELY_FREE) or size <= self.working

    def require(self, size: int, what: str, otherwise: str = "") -> None:
        if not self.holds(size):
            have = "is free" if self._given is None else "was given"
            needed = (
                size + _PROGRAM_BYTES + _THREAD_BYTES * min(thread_count(), max(1, size // (3 * _THREAD_BYTES) + 1))
            )
            have = f"{size_text(self.working + self._overhead)} {have}"
            raise TallygramError(f"{what} needs --memory {size_text(needed)}, and {have}. {otherwise}".strip())
