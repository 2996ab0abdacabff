"""Turns a published benchmark, as properties/catalogue/ describes it, into atomic files."""

import hashlib
import os
import shutil
from contextlib import suppress
from logging import getLogger
from pathlib import Path

import pooch

from recbole_ext.data.published import READERS
from recbole_ext.data.source import PROVENANCE_FILE, PROVENANCE_FORMAT, Source
from recbole_ext.errors import InputError
from recbole_ext.files import locked, new_folder, write_atomically, write_json
from recbole_ext.settings import properties

MIRROR_VARIABLE = "RECBOLE_EXT_MIRROR"


def fetch(source: Source, show_progress: bool) -> None:
    """Make `source.folder`, whole or not at all. Finished downloads survive a failure."""
    entry = properties.load(f"catalogue/{source.name}")
    downloads = source.folder.parent / "downloads" / source.name
    with locked(source.folder):
        if source.folder.exists():  # A parallel run made it while this one waited.
            return
        getLogger().info("Fetching %s. Data by %s.", source.name, entry["credit"])
        files = []
        for name, file in entry["files"].items():
            url = f"{entry['url']}/{name}"
            content = _obtain(downloads / name, url, file["git_blob"], show_progress)
            files.append(file | {"content": content})

        with new_folder(source.folder) as draft:
            for suffix, lines in READERS[entry["form"]](files).items():
                text = "\n".join([*lines, ""])
                write_atomically(draft / f"{source.name}.{suffix}", text.encode())
            provenance = {"format": PROVENANCE_FORMAT, "catalogue": source.name, **entry}
            write_json(draft / PROVENANCE_FILE, provenance)
        shutil.rmtree(downloads, ignore_errors=True)
        with suppress(OSError):
            downloads.parent.rmdir()


def _obtain(path: Path, url: str, checksum: str, show_progress: bool) -> bytes:
    """The checked bytes of a file: from `path` if it is there, else the mirror, else `url`."""
    advice = f"Get {path.name} from {url} and save it as {path}."
    if path.exists():
        return _read_checked(path, checksum, str(path), advice)
    if mirror := os.environ.get(MIRROR_VARIABLE):
        mirrored = Path(mirror, path.parent.name, path.name)
        if not mirrored.is_file():
            raise InputError(f"{MIRROR_VARIABLE} is set, but there is no {mirrored}. {advice}")
        return _read_checked(mirrored, checksum, str(mirrored), advice)

    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.partial")
    try:
        pooch.HTTPDownloader(progressbar=show_progress, chunk_size=1 << 16)(url, draft, None)
        content = _read_checked(draft, checksum, "The download", advice)
        draft.replace(path)
    except OSError as error:  # Every error of `requests` is one.
        cause = error.strerror or getattr(error, "response", None)
        cause = getattr(cause, "reason", cause) or type(error).__name__
        raise InputError(f"The download failed ({cause}). {advice}") from error
    finally:
        draft.unlink(missing_ok=True)
    return content


def _read_checked(path: Path, checksum: str, origin: str, advice: str) -> bytes:
    """The checksum is git's, so it can be compared with the commit that the URL pins."""
    content = path.read_bytes()
    found = hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
    if found != checksum:
        raise InputError(f"{origin} has the checksum {found}, not {checksum}. {advice}")
    return content
