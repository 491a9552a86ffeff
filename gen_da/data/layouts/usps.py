"""USPS as LIBSVM ships it: lines of the digit plus one, then `index:value` for 16 x 16 values in [-1, 1]."""

import numpy as np

from gen_da.data.limits import MAX_TEXT_BYTES, read_bytes
from gen_da.data.listing import Listing, Request
from gen_da.errors import InputError

_FILES = {"usps.bz2": "train", "usps": "train", "usps.t.bz2": "test", "usps.t": "test"}


def read(request: Request) -> Listing | None:
    splits = {split: request.files[name] for name, split in _FILES.items() if name in request.files}
    if not splits:
        return None
    file = request.choose(splits)
    lines = [line for line in read_bytes(file, MAX_TEXT_BYTES).splitlines() if line.strip()]
    values, digits = np.zeros((len(lines), 256)), []
    for number, line in enumerate(lines):
        label, *pairs = line.replace(b":", b" ").split()
        try:
            places, levels = np.array(pairs, float).reshape(-1, 2).T
            if not ((places >= 1) & (places <= 256) & (np.abs(levels) <= 1.001)).all():
                raise ValueError("an index is not 1 to 256, or a value not -1 to 1")
            values[number, places.astype(int) - 1] = levels
            if request.labelled:
                if float(label) not in range(1, 11):
                    raise ValueError(f"the label {float(label):g} is not 1 to 10")
                digits.append(int(float(label)) - 1)
        except ValueError as error:
            raise InputError(f"{file}, line {number + 1} is not USPS data: {error}.") from error
    images = ((values + 1) * 127.5).round().astype(np.uint8).reshape(-1, 16, 16, 1)
    return Listing.packed("USPS", images, digits if request.labelled else None)
