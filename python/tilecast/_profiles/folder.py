"""Finding the table of operators in the profiler's output folder."""

from __future__ import annotations

import fnmatch
import os

from tilecast._errors import ProfileError
from tilecast._profiles.columns import SIMULATED_DURATION

MAX_DEPTH = 4
MAX_ENTRIES = 100_000
_MOST_HEADER_BYTES = 1 << 16
# A capture holds the same tasks in several of these, so only the first kind found is read.
_NAMES = ("kernel_details*.csv", "op_summary*.csv", "ascend_*_profiler*.db", "msprof*.db")


def profiles_in(folder: str) -> list[str]:
    """At least one path; several where there are several ranks or captures."""
    paths = _files_under(folder)
    kinds = [
        [path for path in paths if fnmatch.fnmatch(os.path.basename(path).lower(), pattern)]
        for pattern in _NAMES
    ]
    originals = [[path for path in kind if not _is_replayed(path)] for kind in kinds]
    for found in originals + kinds:
        if found:
            return sorted(found)
    raise ProfileError(
        f"{folder} holds no profile: no {', '.join(_NAMES[:-1])} or {_NAMES[-1]}, down to "
        f"{MAX_DEPTH} subfolders deep. Name the file itself, or export a raw capture first with "
        "`msprof --export=on --output=FOLDER`"
    )


def only_profile_in(folder: str) -> str:
    paths = profiles_in(folder)
    if len(paths) > 1:
        listed = ", ".join(paths[:3]) + (", ..." if len(paths) > 3 else "")
        raise ProfileError(f"{folder} holds {len(paths)} profiles; name one of them: {listed}")
    return paths[0]


def _is_replayed(path: str) -> bool:
    """Replay's output is often put beside its input, under a like name."""
    if not path.lower().endswith(".csv") or not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as file:
            return SIMULATED_DURATION.encode() in file.readline(_MOST_HEADER_BYTES)
    except OSError:
        return False  # the reader says why


def _files_under(folder: str) -> list[str]:
    def refuse(error: OSError) -> None:
        if error.filename == folder:
            raise ProfileError(f"cannot read {folder}: {error.strerror}")

    paths: list[str] = []
    count = 0
    for parent, folders, names in os.walk(folder, onerror=refuse):
        count += len(folders) + len(names)
        if count > MAX_ENTRIES:
            raise ProfileError(
                f"{folder} is over the limit of {MAX_ENTRIES:,} files; name the profile itself"
            )
        paths += (os.path.join(parent, name) for name in names)
        too_deep = os.path.relpath(parent, folder).count(os.sep) + 1 >= MAX_DEPTH
        folders[:] = [] if too_deep else [name for name in folders if not name.startswith(".")]
    return paths
