"""Two trainers that take turns."""

from collections.abc import Mapping

from torch import Tensor

from gen_da.engine.phase import Losses
from gen_da.engine.trainer import Trainer, below


class Together:
    """Spreads `guest_steps` of the guest evenly between the steps of the host."""

    def __init__(self, host: Trainer, guest: Trainer, guest_steps: int) -> None:
        self.host, self.guest, self.guest_steps = host, guest, guest_steps
        self.hardware = host.hardware

    def step(self, index: int, steps: int) -> Losses:
        losses: Losses = {}
        for turn in range(*(-(-self.guest_steps * done // steps) for done in (index, index + 1))):
            losses |= self.guest.step(turn, self.guest_steps)
        return losses | self.host.step(index, steps)

    def state(self) -> dict[str, Tensor]:
        return self.host.state() | {f"guest.{name}": value for name, value in self.guest.state().items()}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        self.guest.restore(below(state, "guest."))
        self.host.restore(state)
