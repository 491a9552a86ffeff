"""SYNTHIA-RAND-CITYSCAPES: `RGB/` beside `GT/LABELS/`, whose 16-bit files hold the class in their first channel."""

from gen_da.data.description import Description
from gen_da.data.folders import images_in
from gen_da.data.listing import Listing, Request
from gen_da.data.pairing import attach_masks


def read(request: Request) -> Listing | None:
    images, truth = request.folder("rgb"), request.folder("gt")
    labels = truth and request.at(truth).folder("labels")
    if not images or (not labels and request.folders.keys() - {"rgb", "depth"}):
        return None
    listing = Listing.of("SYNTHIA" if labels else "images", images_in(images))
    if request.labelled and labels:
        # Converters put their own label files beside the originals.
        masks = {name: file for name, file in images_in(labels).items() if "_labelTrainIds" not in name}
        attach_masks(listing, labels, masks=masks)
        listing.implied = Description(label_map="synthia")
    return listing
