"""Writing files so that a failed run leaves the earlier file whole."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from faultgraph.errors import FaultgraphError


class OutputError(FaultgraphError, OSError):
    """A file or a database's table cannot be written."""


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a path to write to, whose content becomes that of `path` only if the block ends well."""
    given, target = Path(path), Path(os.path.realpath(path))  # a link stays, and its file is replaced
    stream = str(given).startswith(("/dev/std", "/dev/fd/")) or (given.exists() and not given.is_file())
    in_place = target.is_file() and (target.stat().st_nlink > 1 or not os.access(target.parent, os.W_OK))
    folder = tempfile.gettempdir() if stream or in_place else target.parent
    draft = Path(folder, f".{uuid.uuid4().hex}{given.suffix}")
    try:
        draft.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        if stream:
            with draft.open("rb") as source, given.open("ab") as sink:
                shutil.copyfileobj(source, sink)
        elif in_place:
            _overwrite(target, draft.read_bytes())
        else:
            if target.exists():
                with draft.open("r+b") as written:
                    os.fsync(written.fileno())  # some disks say only now that they are full
                shutil.copymode(target, draft)
            draft.replace(target)
    except OutputError:
        raise
    except OSError as error:
        raise OutputError(f"{given} cannot be written: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def _overwrite(target: Path, content: bytes) -> None:
    """The file grows first, so that a full disk shows before a byte is lost."""
    size = target.stat().st_size
    try:
        with target.open("ab") as file:
            file.write(content[size:])
    except OSError:
        os.truncate(target, size)
        raise
    with target.open("r+b") as file:
        file.write(content[:size])
        file.truncate(len(content))
