"""Reading data sets in the layouts that people have them in, and writing translated ones in the same."""

from gen_da.data.mirror import Mirror
from gen_da.data.opening import from_samples, open_images, open_set, open_unlabelled
from gen_da.data.sets import Images, ImageSet, Unlabelled, spread, unlabelled
from gen_da.data.tables import write_table
from gen_da.data.writing import write_image, write_mask, write_plain

__all__ = [
    "ImageSet",
    "Images",
    "Mirror",
    "Unlabelled",
    "from_samples",
    "open_images",
    "open_set",
    "open_unlabelled",
    "spread",
    "unlabelled",
    "write_image",
    "write_mask",
    "write_plain",
    "write_table",
]
