"""From an event log, as a shop exports it, to a dataset that trains with no settings."""

import glob
import tempfile
from pathlib import Path
from typing import Any

from recbole_ext.conversion.database import Database
from recbole_ext.conversion.features import tags_column, write_features
from recbole_ext.conversion.loading import load_events
from recbole_ext.conversion.opening import open_table
from recbole_ext.conversion.options import Options, make_options
from recbole_ext.conversion.preparation import prepare
from recbole_ext.conversion.report import Report
from recbole_ext.conversion.summary import count_events, describe_funnel
from recbole_ext.conversion.times import parse_time
from recbole_ext.conversion.writing import INTER_FIELDS, write_atomic
from recbole_ext.data.source import PROVENANCE_FILE, PROVENANCE_FORMAT
from recbole_ext.errors import InputError
from recbole_ext.files import locked, new_folder, write_json
from recbole_ext.settings import properties

_ROLES = "user", "item", "behavior", "time", "time_offset", "session", "label"


def convert(log: Any, out: str | Path, *, preset: str | None = None, **options: Any) -> Report:
    """Convert an event log into the dataset folder `out`, whole or not at all.

    Memory stays within about 4 GB, and the rest spills to a scratch folder beside `out`.

    Args:
        log: a path, a glob, a data frame, or a list of them, oldest first.
        out: such as "dataset/shop". Its last part is the dataset's name.
        preset: a known export, which sets options.
        options: those of `recbole-ext convert`, with underscores: `user`, `item`, `behavior`,
            `behaviors`, `time` and so on. A column is a name, or a number from 1.

    Raises:
        InputError: an option or the log is wrong. Nothing has been written or replaced.
    """
    settings, folder = make_options(preset, options), Path(out).expanduser()
    if folder.name in ("", "..") or folder.is_file():
        raise InputError(f"--out can't be {folder}: it takes a folder, such as dataset/shop.")
    sources = _expand(log)
    report = Report(folder)
    with locked(folder.resolve(), wait=False):
        _check_destination(folder, settings.overwrite, [*sources, settings.items, settings.users])
        with (
            new_folder(folder.resolve()) as draft,
            tempfile.TemporaryDirectory(dir=draft) as scratch,
            Database(Path(scratch)) as database,
        ):
            facts = _convert(
                database, sources, settings, "behaviors" in options, draft / folder.name, report
            )
            write_json(draft / PROVENANCE_FILE, {"format": PROVENANCE_FORMAT, "converted": facts})
    return report


def _convert(
    database: Database,
    sources: list[Any],
    options: Options,
    own_behaviors: bool,
    stem: Path,
    report: Report,
) -> dict[str, Any]:
    """Write the atomic files, and return what training needs to know beyond their headers."""
    rule = _split_rule(database, options)
    side_options = options.model_copy(update={"separator": None, "header": None})
    sides = {
        "user": (options.users, [options.user]),
        "item": (options.items, [options.item, options.tags]),
    }
    tables = {
        side: open_table(database, source, [c for c in wanted if c is not None], side_options)
        for side, (source, wanted) in sides.items()
        if source is not None
    }
    roles = _ROLES if tags_column(tables, options) else (*_ROLES, "tags")
    named = {role: column for role in roles if (column := getattr(options, role)) is not None}
    load_events(database, sources, named, options, report)
    prepare(database, options, own_behaviors, report)

    columns = [row[0] for row in database.rows("DESCRIBE events")]
    count_events(database, columns, list((options.behaviors or {}).values()), report)
    if "sessions" in rule:
        report.model = "RAGGNN"
    elif len(report.behaviors) > 1:
        describe_funnel(database, "time" in columns, rule, report)
    elif "label" in columns:
        report.model = "DeepFM"
    elif options.session is not None or options.session_gap:
        report.model = "RAGGNN"

    fields = {field: f'"{role}"' for role, field in INTER_FIELDS.items() if role in columns}
    # Labelled rows go through RecBole's own split, which can only tell close times by file order.
    order = " ORDER BY time, rowid" if {"label", "time"} <= set(columns) else ""
    write_atomic(database, stem.with_name(f"{stem.name}.inter"), fields, f"events{order}")
    separator = write_features(database, tables, options, stem, report)
    return {"behaviors": list(report.behaviors), "split": rule, "tag_separator": separator}


def _split_rule(database: Database, options: Options) -> dict[str, Any]:
    """The value of `eval_args.split`."""
    if options.cuts:
        cuts = [parse_time(database, "--cuts", cut) for cut in options.cuts]
        if cuts[0] >= cuts[1]:
            raise InputError(
                "--cuts takes the start of validation, then the later start of the test."
            )
        return {"cuts": cuts}
    return properties.load("splits")[options.split]


def _expand(log: Any) -> list[Any]:
    """The paths and frames that `log` stands for. A file that is named twice counts once."""
    sources: dict[str, Any] = {}
    for source in log if isinstance(log, list | tuple) else [log]:
        if not isinstance(source, str | Path):
            if not hasattr(source, "columns"):
                raise InputError(f"A log is a path or a data frame, not {type(source).__name__}.")
            sources[str(len(sources))] = source
            continue
        path = Path(source).expanduser()
        found = glob.glob(str(path), recursive=True)  # noqa: PTH207 - the pattern may be absolute.
        matches = [path] if path.exists() else sorted(map(Path, found))
        if not matches:
            raise InputError(f"There is no file {source}.")
        sources |= {str(match.resolve()): match for match in matches}
    if not sources:
        raise InputError("No log was given.")
    return list(sources.values())


def _check_destination(folder: Path, overwrite: bool, inputs: list[Any]) -> None:
    """Only an empty folder may be replaced unasked, and only a dataset's files when asked."""
    files = sorted(folder.glob("*"))
    if files and not overwrite:
        raise InputError(f"{folder} exists. Choose another --out, or pass --overwrite.")
    read = {Path(source).resolve() for source in inputs if isinstance(source, str | Path)}
    for file in files:
        is_ours = file.name == PROVENANCE_FILE or file.suffix in (".inter", ".item", ".user")
        if not is_ours or file.resolve() in read:
            raise InputError(f"--overwrite would delete {file}. Move it, or choose another --out.")
