"""Times gen-da and a plain CycleGAN in turns, at 256x256, and prints the ratios.

    python benchmarks/speed.py BASELINE.py [--precision float32] [--rounds 3]

BASELINE.py has `seconds_per_step`, `seconds_to_translate` and `Generator`. Each timing has a process of its own, which
gives its peak memory; start-up is left out.
"""

import argparse
import resource
import runpy
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from sklearn.datasets import load_sample_images
from torch.utils.flop_counter import FlopCounterMode

import gen_da
from gen_da import heap
from gen_da.arguments import parse
from gen_da.data import open_set, open_unlabelled
from gen_da.engine.hardware import Hardware
from gen_da.stages.fit import Fit

SIDE = 256
GPU = torch.cuda.is_available()
STEPS, FEW, MANY = (30, 300, 3000) if GPU else (2, 12, 200)


def write_crops(folder: Path, count: int) -> Path:
    """Crops of scikit-learn's two photos."""
    random, photos = np.random.default_rng(0), load_sample_images().images
    folder.mkdir(parents=True)
    for number in range(count):
        top, left = random.integers(np.array(photos[number % 2].shape[:2]) - SIDE)
        Image.fromarray(photos[number % 2][top : top + SIDE, left : left + SIDE]).save(
            folder / f"{number}.png", compress_level=1
        )
    return folder


def write_masks(images: Path) -> Path:
    """Labels each pixel as dark or light, which gives the survival check something to judge."""
    (masks := images.with_name("labels")).mkdir()
    for path in images.iterdir():
        Image.open(path).convert("L").point(lambda level: level // 128).save(masks / path.name)
    return images.parent


def paper_trainer(images: Path, precision: str | None):
    settings = parse("fit", [f"source={images}", f"target={images}", "out=unused", "experiment=cyclegan_paper"])
    return Fit(settings, open_set(images), open_unlabelled(images), Hardware.choose(precision=precision)).trainer


@heap.kept()  # as every command does
def our_step(images: Path, precision: str | None) -> float:
    trainer, times = paper_trainer(images, precision), []
    for index in range(STEPS + 1):
        start = time.perf_counter()
        trainer.step(index, 1000)
        trainer.hardware.wait()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def their_step(baseline: Path) -> float:
    torch.backends.cudnn.benchmark = True
    return runpy.run_path(str(baseline))["seconds_per_step"](SIDE, 1, STEPS)


def per_image(translate: Callable[[Path, Path], object], warm_up: Path, images: Path, out: Path) -> float:
    translate(warm_up, Path(tempfile.mkdtemp(dir=out.parent)))
    start = time.perf_counter()
    translate(images, Path(tempfile.mkdtemp(dir=out.parent)) if out.exists() else out)
    return (time.perf_counter() - start) / len(open_set(images))


def our_folder(model: Path, precision: str | None, *folders: Path) -> float:
    return per_image(partial(gen_da.translate, model, precision=precision), *folders)


def their_folder(baseline: Path, weights: Path, *folders: Path) -> float:
    torch.backends.cudnn.benchmark = True
    return per_image(partial(runpy.run_path(str(baseline))["seconds_to_translate"], weights), *folders)


def _with_memory(work: Callable[[], float]) -> tuple[float, float]:
    seconds = work()
    return seconds, torch.cuda.max_memory_allocated() / 2**30 if GPU else resource.getrusage(0).ru_maxrss / 2**20


def apart(work: Callable[[], float]) -> tuple[float, float]:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_with_memory, work).result()


def step_flops(images: Path) -> int:
    trainer = paper_trainer(images, None)
    with FlopCounterMode(display=False) as counter:
        trainer.step(0, 1000)
    return counter.get_total_flops()


def peak_rate(hardware: Hardware) -> float:
    """Operations a second in the generator's inner convolution, with nothing around it."""
    kind = torch.bfloat16 if hardware.bf16 else torch.float32
    layer = hardware.place(torch.nn.Conv2d(256, 256, 3, bias=False)).to(kind).requires_grad_(False)
    x, times = hardware.images(torch.randn(64 if GPU else 4, 256, 66, 66)).to(kind), []
    for _ in range(8):
        start = time.perf_counter()
        output = layer(x)
        hardware.wait()
        times.append(time.perf_counter() - start)
    return 2 * output.numel() * 256 * 9 / min(times)


def table(baseline: Path, precision: str | None, rounds: int) -> None:
    hardware = Hardware.choose(precision=precision)
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        two, few, many = (write_crops(work / str(count), count) for count in (2, FEW, MANY))
        torch.manual_seed(0)
        torch.save(runpy.run_path(str(baseline))["Generator"]().state_dict(), weights := work / "net_G_A.pth")
        labelled = write_masks(write_crops(work / "labelled" / "images", MANY))
        default = gen_da.fit(few, few, work / "default", steps=2)
        jobs = {
            "their step": partial(their_step, baseline),
            "our step": partial(our_step, few, precision),
            "their folder": partial(their_folder, baseline, weights, two, few, work / "theirs"),
            "our folder": partial(our_folder, weights, precision, two, few, work / "ours"),
            "our default": partial(our_folder, default, precision, two, many, work / "restyled"),
            "our check": partial(our_folder, default, precision, two, labelled, work / "checked"),
        }
        results = [{name: apart(job) for name, job in jobs.items()} for _ in range(rounds)]
        pairs = zip(open_set(work / "theirs"), open_set(work / "ours"), strict=True)
        difference = 255 * statistics.fmean(float((a.image - b.image).abs().mean()) for a, b in pairs)
        flops = step_flops(few)
    seconds, memory = ({name: statistics.median(one[name][at] for one in results) for name in jobs} for at in (0, 1))
    print(f"\nOn {hardware}:\n\n| Work | Baseline, s | gen-da, s | Ratio | Peak memory, GB |\n|---|---|---|---|---|")
    for work_name, theirs, ours in (
        ("a step of `cyclegan_paper`", "their step", "our step"),
        ("an image, with the same weights", "their folder", "our folder"),
        ("an image, with the default translator", "their folder", "our default"),
        ("the same, with masks and the survival check", "their folder", "our check"),
    ):
        times = f"{seconds[theirs]:.3g} | {seconds[ours]:.3g} | {seconds[theirs] / seconds[ours]:.1f}"
        print(f"| {work_name} | {times} | {memory[theirs]:.1f} and {memory[ours]:.1f} |")
    rate, peak = flops / seconds["our step"], peak_rate(hardware)
    print(f"\nThe same weights differ by {difference:.2f} grey levels.")
    print(f"A step reaches {rate / 1e9:.0f} GFLOP/s, {rate / peak:.0%} of the peak convolution rate.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("baseline", type=Path)
    parser.add_argument("--precision", choices=["bf16", "float32"])
    parser.add_argument("--rounds", type=int, default=3)
    table(**vars(parser.parse_args()))
