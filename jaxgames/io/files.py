"""Writing files atomically, and locking the folders that hold them."""

import errno
import fcntl
import io
import os
import re
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# How a file system that has no locks answers, as Lustre and NFS do on many clusters.
_NO_LOCKS = {errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP, errno.EINVAL}


def check_local(path: Path) -> None:
    """Refuse a URL, which `pathlib` would take for a folder with a name such as `gs:`."""
    if len(path.parts) > 1 and re.fullmatch(r"[A-Za-z][A-Za-z0-9+.-]*:", path.parts[0]):
        url = f"{path.parts[0]}//{'/'.join(path.parts[1:])}"
        raise ValueError(
            f"{url} is a URL, and jaxgames writes local files only; "
            "give an absolute path, such as where the bucket is mounted"
        )


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file so that, even after a crash or a full disk, it is either as it was or whole."""
    check_local(path)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_picture(path: Path, figure: "Figure") -> None:
    """Write a matplotlib figure as a PNG file, atomically."""
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110)
    write_atomically(path, picture.getvalue())


def lock(folder: Path, record: str, kind: str, cleanup: ExitStack) -> None:
    """Make a folder if need be, and lock it against other processes.

    Args:
        folder: It must be new, be empty, or hold a file named `record`.
        record: The name of the file that marks the folder as one of this kind.
        kind: What the folder is for, as errors name it, such as "tournament".
        cleanup: Releases the lock when it is closed.
    """
    check_local(folder)
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file; a {kind} needs a folder")
    contents = {entry.name for entry in folder.glob("*")} - {".lock", f".{record}.partial"}
    if contents and record not in contents:
        raise ValueError(f"{folder} already exists and holds no {kind}; choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    file = cleanup.enter_context((folder / ".lock").open("a"))
    try:  # the system frees the lock however the process ends
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise ValueError(f"{folder} is in use by another process") from None
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
