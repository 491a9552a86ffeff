"""The commands: what each does, an example, and the settings it takes."""

from dataclasses import dataclass

SETTINGS = {
    "source": "labelled images to learn from: a folder, a packed file, or a YAML description",
    "target": "images of the other domain; their labels, if any, are never read",
    "test": "labelled target images, used for scoring alone",
    "oracle": "labelled target images to train the oracle arm on",
    "images": "an image, or a set of them",
    "model": "the out folder of run, fit or train",
    "out": "a new folder, or an unfinished job's to continue it",
    "translator": "the method, or none; its own settings are translator.KEY=",
    "task": "inferred from the labels when left out; its own settings are task.KEY=",
    "align": "one, a [list] or none of the ways to learn from the target too; their own settings are align.NAME.KEY=",
    "joint": "true trains the translator and the task network together",
    "fallback": "whether label-free checks may drop the translations or the alignment (default: if align= is unsaid)",
    "survival": "off skips the check that labels survived translation, and trains on every image",
    "lpips": "true also reports LPIPS drift and diversity (downloads VGG-16)",
    "experiment": "a preset, such as cyclegan_paper or mnist_to_usps",
    "data": "the folder that holds a named benchmark's sets (default: data)",
    "arms": "which of [source_only,self_trained,translated,adapted,oracle] to train",
    "budget": "wall-clock time, such as 90s or 2h (default: 10m)",
    "steps": "training steps, in place of a budget",
    "size": "side of a training image or crop",
    "resolution": "short side to which larger images are shrunk",
    "batch": "images at a time",
    "fit": "fit.steps=, fit.size=, fit.resolution=, fit.batch=, fit.mirror=, fit.keep=last: for the translator alone",
    "train": "train.steps=, train.size=, train.resolution=, train.batch=: for the task network alone",
    "checkpoint_every": "steps between checkpoints (default: a minute's worth)",
    "fid": "fid=off, fid.images=, fid.extractor=inception-2015, fid.weights=FILE",
    "copies": "restylings per image, from a one-to-many translator",
    "direction": "source_to_target, or target_to_source for a two-way translator",
    "style": "one of the translator's named styles, such as a sub-folder of its target",
    "format": "png, jpg, tif, bmp or webp, in place of each file's own",
    "tile": "largest side that is translated at once",
    "json": "true prints the result as JSON",
    "seed": "default: 0",
    "device": "cpu, cuda or cuda:N (default: cuda when there is one)",
    "precision": "bf16 or float32 (default: bf16 where it is native)",
    "split": "train or test",
    "translators": "a [list] to compare (default: [histogram,fda,structgan,pixelda,cyclegan])",
    "seeds": "how many to repeat with, or a [list] of them",
}

_HARDWARE = "device precision"
_TRAINING = f"experiment budget steps size resolution batch checkpoint_every seed {_HARDWARE}"
_RUN = f"translator task align joint fallback arms fit train fid survival lpips tile {_TRAINING}"


@dataclass(frozen=True)
class Command:
    does: str
    example: str
    required: str
    optional: str
    bare: str | None = None  # the setting that needs no KEY=

    @property
    def settings(self) -> list[str]:
        return [*self.required.split(), *self.optional.split()]


COMMANDS = {
    "demo": Command(
        "the whole job, on data that needs no download", "task=segmentation out=runs/scenes", "", f"out {_RUN}"
    ),
    "run": Command(
        "fit, translate, train, score and report",
        "source=renders target=photos test=photos_labelled out=runs/first budget=10m",
        "source target out",
        f"test oracle data {_RUN}",
    ),
    "fit": Command(
        "train a translator",
        "source=renders target=photos out=runs/fit translator=cyclegan budget=5m",
        "source target out",
        f"translator task fit survival {_TRAINING}",
    ),
    "translate": Command(
        "write a translated data set, labels included",
        "model=runs/fit source=renders out=renders_as_photos",
        "model source out",
        f"copies direction style format survival tile batch seed {_HARDWARE}",
    ),
    "train": Command(
        "train a task network",
        "source=renders_as_photos out=runs/model budget=2m",
        "source out",
        f"target model task align fallback joint translator fit train survival {_TRAINING}",
    ),
    "predict": Command(
        "write predictions for unlabelled images",
        "model=runs/model images=photos out=predictions",
        "model images out",
        f"batch {_HARDWARE}",
    ),
    "score": Command(
        "task metrics on a labelled set",
        "model=runs/model test=photos_labelled",
        "model test",
        f"json batch {_HARDWARE}",
    ),
    "fid": Command(
        "FID and KID between two sets",
        "source=renders_as_photos target=photos",
        "source target",
        f"fid json {_HARDWARE}",
    ),
    "inspect": Command(
        "show how a data set is read, and what is wrong with it", "renders", "source", "split", "source"
    ),
    "compare": Command(
        "rank several translators at equal budgets",
        "source=renders target=photos test=photos_labelled out=runs/compared translators=[structgan,fda] seeds=3",
        "source target out",
        "translators seeds test oracle data " + _RUN.replace("translator ", "").replace("joint ", ""),
    ),
    "report": Command(
        "show a run's or a comparison's results, and write its page again", "runs/first", "model", "", "model"
    ),
    "export": Command(
        "write a translator or a task network as ONNX", "model=runs/first/task out=task.onnx", "model out", ""
    ),
}
