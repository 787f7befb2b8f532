"""Where results go. Hours of training must not be lost to a reused name."""

from pathlib import Path

from goosesight.core.errors import GoosesightError


def check_fresh_folder(folder: Path, mend: str = "name a new folder") -> None:
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise GoosesightError(f"{folder}: already holds something; {mend}")


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise GoosesightError(f"{folder}: {error.strerror}; name a folder that can be written") from None
