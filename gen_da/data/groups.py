"""A target whose sub-folders name an attribute of its images, such as day and night."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import torch

from gen_da.data.coding import same_name
from gen_da.data.folders import natural
from gen_da.data.opening import open_images
from gen_da.data.sets import ImageSet, Unlabelled
from gen_da.errors import InputError
from gen_da.sample import Sample

MOST = 64


class Grouped(Unlabelled):
    """Each sample's label is the number of its group."""

    def __init__(self, images: ImageSet) -> None:
        entries = sorted(images.entries, key=lambda entry: (entry.picture.digest, entry.item.name))
        super().__init__(images.path, images.location, [entry.picture for entry in entries], images.intensity)
        folders = [entry.item.name.partition("/")[0] for entry in entries]
        self.groups = tuple(sorted(set(folders), key=natural))
        self._numbers = [self.groups.index(folder) for folder in folders]

    def __getitem__(self, index: int) -> Sample:
        return replace(super().__getitem__(index), label=torch.tensor(self._numbers[index]))

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.digests.tobytes() + ascii((self.groups, self._numbers)).encode()).hexdigest()


def open_grouped(target: Unlabelled, classes: Sequence[str]) -> Grouped:
    """`target` again, with its sub-folders. Folders that are named after `classes` hold labels, and are refused."""
    need = "This translator takes the target's attributes from its sub-folders, such as day/ and night/"
    images = open_images(target.path, window=target.window) if target.path.exists() else None
    if images is None or (loose := next((name for name in images.names if "/" not in name), None)):
        raise InputError(f"{need}, but {loose if images else 'the target'} lies in none.")
    folders = {name.partition("/")[0] for name in images.names}
    if not 2 <= len(folders) <= MOST:
        raise InputError(f"{need}. It needs 2 to {MOST}, and {target.path} has {len(folders)}.")
    if shared := sorted(folder for folder in folders if same_name(folder) in set(map(same_name, classes))):
        raise InputError(f"{need}, but '{shared[0]}' is a class, and target labels are never learned from.")
    return Grouped(images)
