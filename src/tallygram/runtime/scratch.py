"""Arrays in scratch files. They are read and written, never mapped, so that they take no part of the budget."""

import contextlib
import os
import shutil
import tempfile
import weakref
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from tallygram.errors import TallygramError
from tallygram.runtime.files import PathLike

PREFIX = "tallygram-scratch-"
_PAGE_ITEMS = 1 << 10
_WINDOW_BITS = 17


@lru_cache(maxsize=512)
def _page(path: str, dtype: np.dtype[Any], offset: int, length: int, version: bytes) -> npt.NDArray[Any]:
    """Binary searches read single items, most of them from the same few pages."""
    return FileColumn(path, dtype, length, offset)[:]


class FileColumn:
    """Read by slice, by item or by ascending indices, and written by slice. Items are read only once all is written.

    The column that owns a file removes it when it is dropped. A pickled copy, as on a worker, does not.
    """

    def __init__(self, path: str, dtype: Any, length: int = 0, offset: int = 0) -> None:
        self._path, self._dtype, self._length, self._offset = path, np.dtype(dtype), length, offset
        self._version = os.urandom(8)  # Another file may later have this path.

    @classmethod
    def create(cls, folder: str, dtype: Any, length: int = 0) -> "FileColumn":
        path = Path(folder, os.urandom(8).hex())
        path.touch()
        return cls(str(path), dtype, length)

    def owned(self) -> "FileColumn":
        weakref.finalize(self, _remove, self._path, os.getpid())
        return self

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            start, stop, _ = index.indices(self._length)
            values = np.empty(max(stop - start, 0), self._dtype)
            with open(self._path, "rb") as file:
                file.seek(self._offset + start * self._dtype.itemsize)
                if file.readinto(values.data) != values.nbytes:
                    raise TallygramError(f"{self._path} is shorter than what was written to it. Was it changed?")
            return values
        if isinstance(index, np.ndarray):
            runs = np.split(index, np.flatnonzero(np.diff(index >> _WINDOW_BITS)) + 1)
            return np.concatenate([self[run[0] : run[-1] + 1][run - run[0]] if len(run) else self[:0] for run in runs])
        start = int(index) - int(index) % _PAGE_ITEMS
        offset, length = self._offset + start * self._dtype.itemsize, min(_PAGE_ITEMS, self._length - start)
        return _page(self._path, self._dtype, offset, length, self._version)[index - start]

    def __setitem__(self, part: slice, values: Any) -> None:
        try:
            with open(self._path, "r+b") as file:
                file.seek(self._offset + part.indices(self._length)[0] * self._dtype.itemsize)
                file.write(np.ascontiguousarray(values, self._dtype).data)
        except OSError as error:
            folder = Path(self._path).parent.parent
            raise TallygramError(
                f"Cannot write scratch files in {folder}: {error.strerror}. See --temp-dir."
            ) from error

    def append(self, values: npt.NDArray[Any]) -> None:
        self._length += len(values)
        self[self._length - len(values) :] = values


def _remove(path: str, owner: int) -> None:
    if os.getpid() == owner:  # A forked child has copies of all objects, and drops them when it ends.
        with contextlib.suppress(OSError):
            shutil.rmtree(path) if os.path.isdir(path) else os.unlink(path)


class Scratch:
    """A folder that is made when first needed, and removed when this is dropped or the program ends."""

    def __init__(self, parent: PathLike | None = None) -> None:
        if parent is not None and not os.path.isdir(parent):
            raise TallygramError(f"There is no --temp-dir {parent}. Create it first.")
        self._parent = parent
        self._remove: Any = None

    @cached_property
    def folder(self) -> str:
        folder = os.path.abspath(tempfile.mkdtemp(prefix=PREFIX, dir=self._parent))
        self._remove = weakref.finalize(self, _remove, folder, os.getpid())
        return folder

    def column(self, length: int, dtype: Any) -> FileColumn:
        return FileColumn.create(self.folder, dtype, length).owned()

    def remove(self) -> None:
        if self._remove:
            self._remove()
