"""Writing files so that a failed run leaves the earlier file whole."""

import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from faultgraph.errors import FaultgraphError


class OutputError(FaultgraphError, OSError):
    """A file cannot be written."""


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a path to write to, whose content becomes that of `path` only if the block ends well."""
    target = Path(path)
    # A link, a pipe or a device must stay what it is, so the content is copied into it.
    through = target.is_symlink() or (
        target.exists() and (not target.is_file() or target.stat().st_nlink > 1)
    )
    draft = Path(tempfile.gettempdir() if through else target.parent, f".{uuid.uuid4().hex}{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        if through:
            with draft.open("rb") as source, target.open("wb") as sink:
                shutil.copyfileobj(source, sink)
        else:
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            draft.replace(target)
    except OutputError:
        raise
    except OSError as error:
        raise OutputError(f"{target} cannot be written: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            draft.unlink()
