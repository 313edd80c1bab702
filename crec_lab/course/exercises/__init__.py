"""Every exercise, under the name that its notebook gives the answer."""

from crec_lab.course.exercise import Exercise
from crec_lab.course.exercises import (
    explicit,
    grounding,
    implicit,
    judging,
    lexicon,
    loop,
    own_method,
)

EXERCISES: dict[str, Exercise] = {
    **grounding.EXERCISES,
    **loop.EXERCISES,
    **judging.EXERCISES,
    **implicit.EXERCISES,
    **explicit.EXERCISES,
    **lexicon.EXERCISES,
    "MyMethod": own_method.OwnMethod(),
}
