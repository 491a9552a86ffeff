"""An `out` folder: who may write to it, and what its job has settled so far."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

import yaml
from filelock import FileLock, Timeout

from gen_da import ranks
from gen_da.errors import InputError
from gen_da.files import atomic, read_json, write_json
from gen_da.progress import say
from gen_da.settings import Settings, merged

FORMAT = 1
RECORD = ".gen-da.json"
LOCK = ".gen-da.lock"
STAGES = ("fit", "train")  # what is settled as "STAGE/..." follows from that stage's steps
T = TypeVar("T")


def check_out(settings: Settings) -> Path:
    """Refuse an `out` that holds something else or overlaps an input, before any slow work."""
    out = settings.path("out")
    for member in fields(settings):
        if member.name != "out" and isinstance(path := getattr(settings, member.name), Path):
            # A model's folder is gen-da's own, so results may go beside it.
            keep_apart(out, member.name, path, may_contain_out=member.name == "model")
    if out.exists() and not out.is_dir():
        raise InputError(f"out={out} is a file. Give a new folder.")
    if out.is_dir() and not (out / RECORD).exists():
        for entry in out.iterdir():
            if not entry.name.lstrip(".").startswith("gen-da."):
                raise InputError(f"out={out} holds other files, such as {entry.name}. Give a new or empty folder.")
    return out


def keep_apart(out: Path, key: str, path: Path, *, may_contain_out: bool = False) -> None:
    if path.resolve().is_relative_to(out.resolve()):
        raise InputError(f"{key}={path} lies inside out={out}. Give an out folder of its own.")
    if out.resolve().is_relative_to(path.resolve()) and not may_contain_out:
        raise InputError(f"out={out} lies inside the {key} data, {path}, which is never written to. Give another.")


class Job:
    def __init__(self, out: Path, record: dict[str, Any]) -> None:
        self.out, self._record = out, record
        self._config: dict[str, Any] = {}

    @property
    def finished(self) -> bool:
        return self._record["finished"]

    def once(self, key: str, compute: Callable[[], T]) -> T:
        """A JSON value that is worked out once and kept, so that a job which continues sticks to it."""
        if key not in self._record["settled"]:
            self._record["settled"][key] = ranks.agreed(compute())
            self.save()
        return self._record["settled"][key]

    def configure(self, values: Mapping[str, Any]) -> None:
        """Add to `config.yaml`, the user's record of the settings in force."""
        self._config = merged(self._config, values)
        if ranks.leading():
            with atomic(self.out / "config.yaml") as temporary:
                temporary.write_bytes(
                    yaml.safe_dump(self._config, encoding="utf-8", allow_unicode=True, sort_keys=False)
                )

    def finish(self) -> None:
        self._record["finished"] = True
        self.save()

    def save(self) -> None:
        if ranks.leading():
            write_json(self.out / RECORD, FORMAT, self._record)


@contextmanager
def claim(out: Path, identity: Mapping[str, Any]) -> Iterator[Job]:
    """Hold `out` for the job that `identity` (JSON values) describes: a new one, or the same one continued."""
    lock = FileLock(out / LOCK, timeout=0)

    def opened() -> dict[str, Any]:
        try:
            out.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise InputError(f"out={out} is in use by another gen-da process.") from None
        except OSError as error:
            raise InputError(f"out={out} cannot be written to: {error.strerror}.") from error
        if not (out / RECORD).exists():
            return {"identity": identity, "settled": {}, "finished": False}
        record = read_json(out / RECORD, FORMAT)
        record = _extended(record, identity)
        if changes := list(_changes(record["identity"], identity)):
            raise InputError(f"out={out} holds another job: {'; '.join(changes[:3])}. Give a new folder.")
        return record

    try:
        job = Job(out, ranks.by_leader(opened))
        if job.finished:
            say(f"{out} is already finished; there is nothing left to do.")
        else:
            job.save()
        yield job
    finally:
        lock.release()


def _extended(record: dict[str, Any], identity: Mapping[str, Any]) -> dict[str, Any]:
    """The record of a job that is asked for more steps than it had. It forgets what followed from the old count."""
    before, settled, longer = record["identity"], record["settled"], []
    for stage in STAGES:
        wanted = identity.get(stage, {}).get("steps")
        had = before.get(stage, {}).get("steps") or settled.get(f"{stage}.steps")
        if had and (not wanted or wanted >= had) and stage in identity:
            before = merged(before, {stage: {"steps": wanted}})
            settled = settled | {f"{stage}.steps": wanted or had}
            longer += [stage] if wanted and wanted > had else []
    if not longer:
        return record
    first = 0 if identity.get("fit", {}).get("joint") else STAGES.index(longer[0])
    stale = tuple(f"{stage}/" for stage in STAGES[first:])
    settled = {key: value for key, value in settled.items() if not key.startswith(stale)}
    return {"identity": before | {"budget": identity.get("budget")}, "settled": settled, "finished": False}


def _changes(before: Any, now: Any, key: str = "") -> Iterator[str]:
    if isinstance(before, Mapping) and isinstance(now, Mapping):
        # What names the job comes first, and when it differs the rest follows from it.
        decisive = [name for name in ("command", "name") if before.get(name) != now.get(name)]
        for name in decisive or dict.fromkeys([*before, *now]):
            yield from _changes(before.get(name), now.get(name), f"{key}.{name}" if key else name)
    elif before != now:
        inputs = key.startswith("inputs.")
        yield f"the {key.removeprefix('inputs.')} has changed" if inputs else f"{key} was {before} and is now {now}"
