"""CDAN (Long et al. 2018): DANN on the outer product of the features and the predicted class probabilities."""

from torch import Tensor

from gen_da.alignment import Student
from gen_da.task import Reading

from .dann import DANN

MOST_PRODUCTS = 2**17


class CDAN(DANN):
    @classmethod
    def objection(cls, student: Student) -> str | None:
        if not student.task.problem.labels.classes:
            return "it needs classes"
        products = student.network.width * student.task.outputs
        return None if products <= MOST_PRODUCTS else f"it needs features x classes to be at most {MOST_PRODUCTS}"

    @property
    def width(self) -> int:
        return self.student.network.width * self.student.task.outputs

    def evidence(self, reading: Reading) -> Tensor:
        classes = reading.rows(of=self.student.task.logits(reading.output).detach().float().softmax(1))
        return (reading.rows()[:, :, None] * classes[:, None]).flatten(1)
