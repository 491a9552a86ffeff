"""The typed settings of every stage. Nothing here imports torch, so a mistake is answered at once."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_type_hints

from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from gen_da.errors import InputError, unknown

Count = Annotated[int, Field(ge=1)]
Whole = Annotated[int, Field(ge=0)]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, le=1)]
Start = Annotated[float, Field(ge=0, lt=1)]  # a share of the run
Side = Annotated[int, Field(ge=8)]
Arm = Literal["source_only", "self_trained", "translated", "adapted", "oracle"]
T = TypeVar("T")


def _seconds(value: Any) -> float:
    text = str(value).lower().replace(" ", "")
    part = r"(\d+\.?\d*)(h|min|m|s)"
    if not re.fullmatch(f"({part})+", text):
        raise ValueError("give a time with its unit, such as 90s, 10m or 1h30m")
    return sum(float(count) * {"h": 3600, "m": 60, "s": 1}[unit[0]] for count, unit in re.findall(part, text))


def _positive_time(value: Any) -> Any:
    if _seconds(value) <= 0:
        raise ValueError("give a time above zero")
    return value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


@dataclass(frozen=True, kw_only=True)
class Options:
    """The base of all settings, a plug-in's included."""

    __pydantic_config__ = ConfigDict(extra="forbid")


@dataclass(frozen=True, kw_only=True)
class Optimizer(Options):
    kind: Literal["adam", "adamw", "sgd", "muon"] = "adam"  # muon leaves biases and narrow layers to AdamW
    rate: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 2e-3
    betas: tuple[Share, Share] = (0.0, 0.99)  # SGD takes the first as its momentum
    weight_decay: Weight = 0.0
    clip: Weight = 0.0  # largest gradient norm; 0 is no limit
    # linear: flat for half the run, then down to zero. staircase: times `factor` every `interval` steps.
    schedule: Literal["constant", "linear", "cosine", "staircase"] = "linear"
    factor: Share = 0.5
    interval: Count = 100_000


@dataclass(frozen=True, kw_only=True)
class Adversarial(Options):
    weight: Weight = 1.0
    loss: Literal["logistic", "least_squares", "hinge"] = "logistic"
    r1: Weight = 0.0
    history: Whole = 0  # earlier outputs that the critic keeps seeing
    # None: shift and cutout where the target is small enough for the critic to memorise it.
    augment: Annotated[tuple[Literal["colour", "shift", "cutout"], ...] | None, BeforeValidator(_listed)] = None


@dataclass(frozen=True, kw_only=True)
class Content(Options):
    """The weights of the losses that hold a translation to its input."""

    masked_pmse: Weight = 0.0  # on the foreground, where the source has foreground masks or boxes
    pmse: Weight = 0.0  # on the whole image
    correlation: Weight | None = None  # None: on, except for small images of symbols, whose polarity may flip
    semantic: Weight = 0.0
    lpips: Weight = 0.0
    mind: Weight = 0.0
    identity: Weight = 0.0
    class_cycle: Weight = 0.0  # the task's loss after the round trip of a two-way translator
    judge: Literal["source", "both"] = "both"  # what the semantic loss's task network learns from
    judge_every: Count = 1  # steps between uses of the semantic loss
    private_stem: bool = False  # the judge has a separate first layer for untranslated images
    lpips_backbone: str = "vgg16.tv_in1k"  # a timm name, or a file of VGG-16 weights


@dataclass(frozen=True, kw_only=True)
class Augment(Options):
    rotate: Weight = 0.0  # degrees either way
    zoom: Weight = 0.0  # up to 1 + zoom times larger or smaller
    stretch: Weight = 0.0  # the same, for the width alone
    shear: Weight = 0.0
    shift: Share = 0.0  # of the side
    mirror: bool = False
    colour: Share = 0.0  # brightness, contrast and saturation


@dataclass(frozen=True, kw_only=True)
class Choice(Options):
    """A plug-in's name, and those of its settings that differ from its defaults."""

    name: str | None = None
    options: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Choices(Options):
    """Plug-ins that work together, with changed settings by name."""

    name: Annotated[tuple[str, ...] | None, BeforeValidator(lambda value: _listed(value or ()))] = None  # unsaid
    options: dict[str, dict[str, Any]] = field(default_factory=dict)

    def each(self) -> list[Choice]:
        return [Choice(name=name, options=self.options.get(name, {})) for name in sorted(set(self.name or ()))]


@dataclass(frozen=True, kw_only=True)
class Training(Options):
    """What is left out follows from the data, the hardware and the budget."""

    steps: Count | None = None
    batch: Count | None = None
    size: Side | None = None
    resolution: Side | None = None  # the short side to which larger images are shrunk before they are cropped


@dataclass(frozen=True, kw_only=True)
class Fitting(Training):
    mirror: bool = False  # flip the translator's training crops at random
    keep: Literal["best", "last"] = "best"  # which checkpoint becomes the translator


@dataclass(frozen=True, kw_only=True)
class Fid(Options):
    enabled: bool = True
    extractor: Literal["inception-v3", "inception-2015"] = "inception-v3"
    weights: Path | None = None
    images: Annotated[int, Field(ge=2)] | None = None


@dataclass(frozen=True, kw_only=True)
class Settings(Options):
    source: Path | None = None
    target: Path | None = None
    test: Path | None = None
    oracle: Path | None = None
    images: Path | None = None
    model: Path | None = None
    out: Path | None = None

    translator: Choice = Choice(name="structgan")
    task: Choice = Choice()
    align: Choices = Choices()
    arms: Annotated[tuple[Arm, ...] | None, BeforeValidator(_listed), Field(min_length=1)] = None
    fit: Fitting = Fitting()
    train: Training = Training()
    joint: bool = False
    fallback: bool | None = None  # None: for the default alignment, and not for one that was asked for
    fid: Fid = Fid()
    survival: bool = True
    lpips: bool = False

    budget: Annotated[str, BeforeValidator(_positive_time)] | None = None
    seed: Whole = 0
    device: str | None = None
    precision: Literal["float32", "bf16"] | None = None
    checkpoint_every: Count | None = None

    copies: Count = 1
    direction: Literal["source_to_target", "target_to_source"] = "source_to_target"
    format: Annotated[Literal["png", "jpg", "jpeg", "tif", "tiff", "bmp", "webp"] | None, BeforeValidator(_lower)] = (
        None
    )
    style: str | None = None
    tile: Annotated[int, Field(ge=32)] | None = None
    batch: Count | None = None  # images that translate, predict and score hold at a time
    split: Literal["train", "test"] = "train"  # which one inspect shows
    json: bool = False

    translators: Annotated[
        tuple[Annotated[str, BeforeValidator(_lower)], ...], BeforeValidator(_listed), Field(min_length=1)
    ] = ("histogram", "fda", "structgan", "pixelda", "cyclegan")
    seeds: Count | Annotated[tuple[Whole, ...], Field(min_length=1)] = 1  # how many, or which

    # These are not for the command line.
    download: dict[Path, Literal["MNIST", "USPS", "SVHN"]] = field(default_factory=dict)  # what a preset may fetch
    network: Any = None  # the user's own task network
    command: str | None = None  # that repeats the job

    @property
    def budget_seconds(self) -> float | None:
        return None if self.budget is None else _seconds(self.budget)

    def path(self, key: str) -> Path:
        """A path that the stage cannot do without."""
        if (value := getattr(self, key)) is None:
            raise InputError(f"{key}= is missing.")
        return value


def keys(kind: type, prefix: str = "") -> Iterator[str]:
    """The dotted name of every setting in `kind`."""
    hints = get_type_hints(kind)
    for member in fields(kind):
        if is_dataclass(hints[member.name]):
            yield from keys(hints[member.name], f"{prefix}{member.name}.")
        else:
            yield prefix + member.name


def check(kind: type[T], values: Mapping[str, Any], prefix: str = "") -> T:
    """Turn plain values into `kind`, or name the first setting that is wrong."""
    try:
        return TypeAdapter(kind).validate_python(values)
    except ValidationError as errors:
        error = errors.errors()[0]
    key = prefix + ".".join(part for part in error["loc"] if isinstance(part, str))
    if error["type"] == "unexpected_keyword_argument":
        raise unknown("setting", key, keys(kind, prefix))
    if error["type"] == "literal_error":
        raise unknown(f"value of {key}", str(error["input"]), re.findall(r"'([^']*)'", error["ctx"]["expected"]))
    if error["type"] == "missing":
        raise InputError(f"{key} is missing.")
    raise InputError(f"{key}={error['input']} is wrong: {error['msg'].removeprefix('Value error, ')}.")


def plain(value: Any) -> Any:
    """A dataclass as JSON values, which `check` reads back."""
    return TypeAdapter(type(value)).dump_python(value, mode="json")


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        result[key] = merged(base[key], value) if nested else value
    return result
