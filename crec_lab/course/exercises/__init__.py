"""Every exercise, under the name that its notebook gives the answer."""

from crec_lab.course.exercises import (
    explicit,
    grounding,
    implicit,
    loop,
    measuring,
    own_method,
    pretrained,
    regression,
)
from crec_lab.course.judging import Exercise

EXERCISES: dict[str, Exercise] = {
    **grounding.EXERCISES,
    **loop.EXERCISES,
    **measuring.EXERCISES,
    **implicit.EXERCISES,
    **explicit.EXERCISES,
    **regression.EXERCISES,
    **pretrained.EXERCISES,
    "MyMethod": own_method.OwnMethod(),
}
