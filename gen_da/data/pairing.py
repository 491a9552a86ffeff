"""Which mask belongs to which image."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path

from gen_da.data.folders import images_in, loose, stem
from gen_da.data.listing import Listing

Key = Callable[[str], Hashable]
_NAME = re.compile(r"((?:.*/)?(?:copy\d+_)*)(.*)", re.DOTALL)  # a translated set's copies pair among themselves


def attach_masks(listing: Listing, folder: Path, field: str = "mask", masks: dict[str, Path] | None = None) -> None:
    """Give every item its mask from a folder, or record that it has none."""
    masks = images_in(folder) if masks is None else masks
    pairs = pair([item.name for item in listing.items], list(masks))
    for item in listing.items:
        found = pairs[item.name]
        if len(found) == 1:
            setattr(item, field, masks[found[0]])
        else:
            cause = f"could have any of {', '.join(found[:3])} as its mask" if found else "has no mask of its own"
            listing.problems.append((item.name, f"{item.image} {cause} in {folder}."))
    if field == "mask":
        listing.task = "segmentation"
    if spare := sorted(set(masks).difference(*pairs.values())):
        listing.notes.append(f"{len(spare)} masks in {folder} have no image, such as {spare[0]}.")


def pair(images: list[str], masks: list[str]) -> dict[str, list[str]]:
    """Each image's candidate masks, by the strictest one rule that suits most of the set."""
    best: dict[str, list[str]] = {name: [] for name in images}
    for image_key, mask_key in _rules(images, masks):
        owners, candidates = _grouped(images, image_key), _grouped(masks, mask_key)
        pairs = {name: candidates.get(key, []) * (len(own) == 1) for key, own in owners.items() for name in own}
        if _paired(pairs) > _paired(best):
            best |= pairs
        if 2 * _paired(best) >= min(len(images), len(masks)):
            break
    return best


def _rules(images: list[str], masks: list[str]) -> Iterable[tuple[Key, Key]]:
    yield str, str
    yield loose, loose
    image_stems, mask_stems = ([_NAME.findall(stem(name))[0][1] for name in names] for names in (images, masks))
    for pattern in (r"[-_. ][^-_. ]*[A-Za-z][^-_. ]*$", r"^[A-Za-z]+[-_. ]"):
        yield str, _without(pattern, mask_stems)
        yield _without(pattern, image_stems), _without(pattern, mask_stems)
    for count in (None, 1):
        yield (_numbers(count),) * 2


def _without(pattern: str, stems: list[str]) -> Key:
    """Takes off the commonest word that the stems end or start with, such as `_mask`."""
    affixes = Counter(match[0] for name in stems if (match := re.search(pattern, name)))
    affix = max(affixes, key=affixes.__getitem__, default="")
    return lambda name: name.removesuffix(affix) if pattern.endswith("$") else name.removeprefix(affix)


def _numbers(count: int | None) -> Key:
    return lambda name: tuple(int(run) for run in re.findall("[0-9]+", name)[:count]) or name


def _grouped(names: list[str], key: Key) -> dict[Hashable, list[str]]:
    groups: dict[Hashable, list[str]] = {}
    for name in names:
        place, rest = _NAME.findall(stem(name))[0]
        groups.setdefault((place, key(rest)), []).append(name)
    return groups


def _paired(pairs: dict[str, list[str]]) -> int:
    return sum(map(bool, pairs.values()))
