"""Small sets in every layout, written without the package's own writers."""

import bz2
import gzip
import json
import struct
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image
from scipy.io import savemat

from gen_da.data import ImageSet, Mirror

HEIGHT, WIDTH = 6, 8


def noise(seed: int, *shape: int) -> np.ndarray:
    return np.random.default_rng(seed).integers(0, 256, shape or (HEIGHT, WIDTH, 3), np.uint8)


def put(path: Path, content, **options) -> Path:
    """Write text, bytes, JSON, an image, an array, or for a number the noise of that seed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    content = noise(content) if isinstance(content, int) else content
    content = json.dumps(content) if isinstance(content, dict) else content
    if isinstance(content, str | bytes):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    else:
        (content if isinstance(content, Image.Image) else Image.fromarray(content)).save(path, **options)
    return path


def tree(root: Path, files: dict) -> Path:
    for name, content in files.items():
        put(root / name, content)
    return root


def bands(*values) -> np.ndarray:
    """A mask whose columns run through these ids or colours."""
    return np.array([[values[column % len(values)] for column in range(WIDTH)]] * HEIGHT, np.uint8)


def paletted(ids: np.ndarray, colours: dict) -> Image.Image:
    image = Image.fromarray(ids)
    image.putpalette([level for index in range(256) for level in colours.get(index, (index, 1, 2))])
    return image


def levels(sample) -> np.ndarray:
    return (sample.image * 255).round().byte().permute(1, 2, 0).numpy()


def class_names(images: ImageSet) -> list[str]:
    return [images.labels.classes[sample.label] for sample in images]


def files_in(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def mirrored(source: ImageSet, out: Path, change=lambda image: image, **options) -> Mirror:
    mirror = Mirror(source, out, **{"channels": source.channels, "window": source.window} | options)
    mirror.begin({"translator": "test"})
    for index, sample in enumerate(source):
        for copy in range(mirror.copies):
            mirror.write(index, copy, change(sample.image))
    mirror.finish({"translator": "test"})
    return mirror


def class_folders(root):
    files = {"cat/a.png": 0, "cat/deep/a.png": 1, "dog/a.png": 2, "dog/a.jpg": 3}
    return tree(root, files)


def foregrounds(root):
    masks = {"masks/cat/a.png": bands(0, 255), "masks/dog/b.png": bands(1, 0)}
    return tree(root, {"cat/a.jpg": 0, "dog/b.png": 1} | masks)


def label_table(root):
    table = "file,label,note\r\nb.jpg,dog,x\r\nsub/a.png,=cat,y\r\nc d.png,dog,z\r\n"
    return tree(root, {"images/sub/a.png": 0, "images/b.jpg": 1, "images/c d.png": 2, "labels.csv": table})


def gaze_table(root):
    table = "file;pitch;yaw;head_pitch;head_yaw\na.jpg;0,25;-0,5;0;0,125\nb.png;-1;2;0,5;0\n"
    return tree(root, {"images/a.jpg": 0, "images/b.png": 1, "labels.csv": table})


def split_column(root):
    table = "file,label,split\na.jpg,x,train\nb.png,y,test\nc.png,y,train\n"
    return tree(root, {"images/a.jpg": 0, "images/b.png": 1, "images/c.png": 2, "labels.csv": table})


def list_file(root):
    tree(root, {"photos/my a.jpg": 0, "photos/b.png": 1})
    return put(root / "lists/train.txt", f"..\\photos\\my a.jpg 3\n{root}/photos/b.png 10\n")


def mask_list(root):
    tree(root, {"x/a 1.jpg": 0, "x/b.png": 1, "y/first one.png": bands(0, 1), "y/second.png": bands(2, 255)})
    return put(root / "pairs.txt", "x/a 1.jpg y/first one.png\nx/b.png\ty/second.png\n")


def plain_masks(root):
    for split, seed in (("train", 0), ("val", 2)):
        tree(root / split, {"images/a.jpg": seed, "images/sub/a.png": seed + 1})
        tree(root / split, {"labels/a.png": bands(0, 1, 255), "labels/sub/a.png": paletted(bands(2, 0), {})})
    put(root / "classes.txt", "sky\nroad\ncar\n")
    return root


def drive(root):
    for number in (1, 21):
        put(root / f"training/images/{number}_training.tif", number)
        put(root / f"training/1st_manual/{number}_manual1.gif", bands(0, 255) if number == 1 else bands(255, 255, 0))
    return root


def mnist(root):
    for prefix, digits in (("train", [5, 0, 4]), ("t10k", [7, 2])):
        pixels = noise(len(digits), len(digits), 28, 28).tobytes()
        images = struct.pack(">4i", 2051, len(digits), 28, 28) + pixels
        put(root / f"{prefix}-images-idx3-ubyte.gz", gzip.compress(images))
        put(root / f"{prefix}-labels.idx1-ubyte", struct.pack(">2i", 2049, len(digits)) + bytes(digits))
    return root


def usps(root):
    return tree(root, {"usps.bz2": bz2.compress(b"1 1:-1 18:1\n10 256:1\n"), "usps.t.bz2": bz2.compress(b"3 2:1\n")})


def svhn(root):
    root.mkdir(parents=True, exist_ok=True)
    savemat(root / "train_32x32.mat", {"X": noise(0, 32, 32, 3, 2), "y": [[10], [1]]})
    return root


def mnist_m(root):
    for split, lines in (("train", "00000000.png 5\n00000001.png 0\n"), ("test", "00000000.png 7\n00000001.png 2\n")):
        tree(root / f"mnist_m_{split}", {"00000000.png": len(split), "00000001.png": len(split) + 2})
        put(root / f"mnist_m_{split}_labels.txt", lines)
    return root


def cityscapes(root):
    for seed, split in enumerate(("train", "val", "test")):
        for number in (0, 1):
            frame = f"{split}/ulm/ulm_00000{seed}_00000{number}"
            put(root / f"leftImg8bit/{frame}_leftImg8bit.png", 2 * seed + number)
            put(root / f"gtFine/{frame}_gtFine_labelIds.png", bands(7, 26, 4, 33))
            put(root / f"gtFine/{frame}_gtFine_labelTrainIds.png", bands(0, 13, 255, 18))
            put(root / f"gtFine/{frame}_gtFine_polygons.json", {})
    return root


def gta5(root):
    colours = {7: (128, 64, 128), 26: (0, 0, 142)}
    short = paletted(bands(7, 26, 34, 33)[:-1], colours)
    labels = {"labels/00001.png": paletted(bands(7, 26, 4, 33), colours), "labels/00002.png": short}
    return tree(root, {"images/00001.png": 0, "images/00002.png": 1} | labels)


def synthia(root):
    ids = bands(3, 8, 22, 11).astype(np.uint16)
    label = imagecodecs.png_encode(np.dstack([ids, ids * 0 + 700, ids * 0]))
    for number in (0, 1):
        tree(root, {f"RGB/000000{number}.png": number, f"GT/LABELS/000000{number}.png": bytes(label)})
        put(root / f"GT/COLOR/000000{number}.png", 9)
    return root


def camvid(root):
    for number in (0, 1):
        put(root / f"701_StillsRaw_full/0016E5_0{number}.png", number)
        colours = bands((128, 0, 192), (64, 0, 128), (1, 2, 3), (0, 128, 192))
        put(root / f"LabeledApproved_full/0016E5_0{number}_L.png", colours)
    return root


def segnet(root):
    for seed, name in enumerate(("train/a.png", "train/b.png", "test/c.png")):
        tree(root, {name: seed, name.replace("/", "annot/"): bands(3, 8, 11, 10)})
    put(root / "train.txt", "/SegNet/CamVid/train/a.png /SegNet/CamVid/trainannot/a.png\n")
    return root


def unityeyes(root):
    """An eye 80 wide about column 100 and row 40 of 150, with a bright spot 20 to the left of its middle."""
    render = np.full((150, 200, 3), 50, np.uint8)
    render[36:44, 76:84] = 250
    labels = {
        "interior_margin_2d": ["(60, 110, 9)", "(100, 130, 9)", "(140, 110, 9)", "(100, 90, 9)"],
        "caruncle_2d": ["(55, 110, 9)"],
        "iris_2d": ["(80,0, 110,0, 9,0)"],
        "eye_details": {"look_vec": "(-0.5, 0.7071068, -0.5, 0.0)"},
        "head_pose": "(340.0, 190.0, 0.0)",
    }
    return tree(root, {"1.jpg": render, "1.json": labels, "2.jpg": render[:, :, ::-1] // 2, "2.json": labels})


def mpiigaze(root):
    for person, frames in enumerate((2, 1, 1)):
        eye = {"image": noise(person, frames, 36, 60).squeeze(), "gaze": [[-0.5, -(0.5**0.5), -0.5]] * frames}
        eye["pose"] = [[0, 0.25, 0]] * frames
        (folder := root / f"Data/Normalized/p0{person}").mkdir(parents=True)
        savemat(folder / "day01.mat", {"data": {"left": eye, "right": eye}})
    return root


def coco(root):
    content = {
        "images": [{"id": n, "file_name": f"{n}.jpg", "width": WIDTH, "height": HEIGHT} for n in (4, 9)],
        "annotations": [
            {"id": 1, "image_id": 4, "category_id": 90, "bbox": [2, 1.5, 4, 3], "keypoints": [3, 2, 2], "iscrowd": "0"},
            {"id": 2, "image_id": 4, "category_id": 3, "bbox": [0, 0, 8, 6], "iscrowd": 1},
        ],
        "categories": [{"id": 90, "name": "bus"}, {"id": 3, "name": "car"}],
    }
    return tree(root, {"train2017/4.jpg": 0, "train2017/9.jpg": 1, "annotations/instances_train2017.json": content})


def yolo(root):
    settings = f"path: {root}\ntrain: images/train\nval: images/val\nnames:\n  0: car\n  1: bus\n"
    images = {"images/train/4.jpg": 0, "images/train/9.jpg": 1, "images/val/1.jpg": 2}
    labels = {"labels/train/4.txt": "1 0.5 0.5 0.5 0.5\n", "labels/val/1.txt": "0 0 0 0.5 0 0.25 1\n"}
    return tree(root, images | labels | {"data.yaml": settings})


def nested(root):
    return tree(root, {"a.png": 0, "x/a.png": 1, "x/y/b.jpg": 2})


LAYOUTS = [
    *(class_folders, foregrounds, label_table, gaze_table, split_column, list_file, mask_list, plain_masks, drive),
    *(mnist, usps, svhn, mnist_m, cityscapes, gta5, synthia, camvid, segnet, unityeyes, mpiigaze, coco, yolo, nested),
]
