"""The id and colour tables of public data sets."""

from typing import Any

from gen_da.data.description import Description
from gen_da.errors import unknown

# Class: Cityscapes and GTA5 id, SYNTHIA id, colour. The order is that of Cityscapes' train ids.
STREET = {
    "road": (7, 3, (128, 64, 128)),
    "sidewalk": (8, 4, (244, 35, 232)),
    "building": (11, 2, (70, 70, 70)),
    "wall": (12, 21, (102, 102, 156)),
    "fence": (13, 5, (190, 153, 153)),
    "pole": (17, 7, (153, 153, 153)),
    "traffic light": (19, 15, (250, 170, 30)),
    "traffic sign": (20, 9, (220, 220, 0)),
    "vegetation": (21, 6, (107, 142, 35)),
    "terrain": (22, 16, (152, 251, 152)),
    "sky": (23, 1, (70, 130, 180)),
    "person": (24, 10, (220, 20, 60)),
    "rider": (25, 17, (255, 0, 0)),
    "car": (26, 8, (0, 0, 142)),
    "truck": (27, 18, (0, 0, 70)),
    "bus": (28, 19, (0, 60, 100)),
    "train": (31, 20, (0, 80, 100)),
    "motorcycle": (32, 12, (0, 0, 230)),
    "bicycle": (33, 11, (119, 11, 32)),
}
CAMVID = {
    "sky": [(128, 128, 128)],
    "building": [(128, 0, 0), (64, 192, 0), (0, 128, 64), (64, 0, 64), (192, 0, 128)],
    "pole": [(192, 192, 128), (0, 0, 64)],
    "road": [(128, 64, 128), (128, 0, 192), (192, 0, 64)],
    "pavement": [(0, 0, 192), (64, 192, 128), (128, 128, 192)],
    "tree": [(128, 128, 0), (192, 192, 0)],
    "sign": [(192, 128, 128), (128, 128, 64), (0, 64, 64)],
    "fence": [(64, 64, 128)],
    "car": [(64, 0, 128), (64, 128, 192), (192, 128, 192), (192, 64, 128), (128, 64, 64)],
    "pedestrian": [(64, 64, 0), (192, 128, 64), (64, 0, 192), (64, 128, 64)],
    "bicyclist": [(0, 128, 192), (192, 0, 192)],
}

_CITYSCAPES, _SYNTHIA = ({row[column]: index for index, row in enumerate(STREET.values())} for column in (0, 1))
_ID_MAPS: dict[str, dict[str, Any]] = {
    "cityscapes": {"label_map": _CITYSCAPES, "classes": list(STREET)},
    "gta5": {"label_map": _CITYSCAPES, "classes": list(STREET), "resize_labels": True},
    "synthia": {"label_map": _SYNTHIA, "classes": list(STREET)},
    "camvid": {"label_map": {index: index for index in range(len(CAMVID))}, "classes": list(CAMVID)},
}
_COLOUR_MAPS: dict[str, dict[str, Any]] = {
    "cityscapes": {"colours": {name: [row[2]] for name, row in STREET.items()}},
    "camvid": {"colours": CAMVID},
}


def spelled_out(told: Description) -> Description:
    """The description with the names of built-in maps replaced by their tables."""
    for key, maps in (("label_map", _ID_MAPS), ("colours", _COLOUR_MAPS)):
        if isinstance(name := getattr(told, key), str):
            if name.lower() not in maps:
                raise unknown(key, name, maps)
            table = maps[name.lower()]
            told = told.model_copy(update={k: v for k, v in table.items() if k == key or getattr(told, k) is None})
    return told
