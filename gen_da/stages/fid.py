"""FID and KID between any two sets."""

from typing import Any

from gen_da.clock import Clock
from gen_da.data import open_unlabelled
from gen_da.engine.hardware import Hardware
from gen_da.metrics.fid import Meter
from gen_da.report import summary
from gen_da.settings import Settings
from gen_da.stages.common import announced


def fid(settings: Settings, clock: Clock) -> dict[str, Any]:
    hardware = Hardware.choose(settings.device, settings.precision)
    source, target = (open_unlabelled(settings.path(key)) for key in ("source", "target"))
    announced(settings, "source", source)
    announced(settings, "target", target)
    meter = Meter(settings.fid, target, 10_000 if hardware.gpu else 1000, hardware)
    method = meter.method(source)
    result = dict(zip(("fid", "kid"), meter.measure(source, "FID, source"), strict=True)) | method
    summary.show(settings, result, summary.show_fid)
    return result
