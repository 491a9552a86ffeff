"""Fetches the digit sets of the named benchmarks, through torchvision."""

from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

from gen_da.clock import off_the_clock
from gen_da.errors import InputError
from gen_da.progress import console, say


def download(name: str, folder: Path) -> None:
    """Make `folder`, whole or not at all, unless it is there."""
    if folder.exists():
        return
    from torchvision import datasets

    say(f"Downloading {name} to {folder}.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    splits = [{"split": "train"}, {"split": "test"}] if name == "SVHN" else [{"train": True}, {"train": False}]
    with TemporaryDirectory(dir=folder.parent, prefix=".") as scratch, off_the_clock(), redirect_stdout(console.file):
        try:
            for split in splits:
                getattr(datasets, name)(Path(scratch, name), download=True, **split)
        except (OSError, RuntimeError) as error:
            raise InputError(f"{name} could not be downloaded. Put a copy in {folder}. {error}") from error
        Path(scratch, name).rename(folder)
