"""Every mechanical change to a solution that alters what it does must fail the check."""

import ast
import random
import warnings
from copy import deepcopy

import numpy as np
import pytest
import torch

from crec_lab.course.exercises import EXERCISES
from tests.course.test_exercises import FUNCTIONS, SOLVED, define

OPERATORS = {
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Div, ast.Add],
    ast.Div: [ast.Mult, ast.FloorDiv],
    ast.BitAnd: [ast.BitOr],
}
NAMES = {
    "mean": "sum",
    "sum": "mean",
    "min": "max",
    "max": "min",
    "square": "abs",
    "abs": "relu",
    "std": "var",
}


def changes(node):
    """Signs, bounds, axes, reductions, swapped indices and detached terms."""
    match node:
        case ast.BinOp(left, operator, right):
            yield from (left, right, ast.BinOp(right, operator, left))
            yield from (ast.BinOp(left, o(), right) for o in OPERATORS.get(type(operator), ()))
        case ast.UnaryOp(_, operand):
            yield operand
        case ast.Constant(int() | float() as value):
            yield from map(ast.Constant, (value + 1, value - 1))
        case ast.Tuple([first, second], ast.Load()):
            yield ast.Tuple([second, first], ast.Load())
        case ast.Slice(low, high):
            yield from (ast.Slice(high, low), ast.Slice())
        case ast.Attribute(value, name, context) if name in NAMES:
            yield ast.Attribute(value, NAMES[name], context)
        case ast.Call(ast.Attribute(value, _), _, _):
            yield value
        case ast.keyword(name, value) if name in NAMES:
            yield ast.keyword(NAMES[name], value)
        case ast.Name(name, ast.Load()):
            yield from [ast.Name(NAMES[name], ast.Load())] if name in NAMES else []
            yield ast.parse(f"{name}.detach()", mode="eval").body


def mutants(source):
    class Replace(ast.NodeTransformer):
        def visit(self, node):
            return new if node is old else self.generic_visit(node)

    for position, original in enumerate(ast.walk(ast.parse(source))):
        for new in changes(original):  # noqa: B007
            old = [*ast.walk(tree := ast.parse(source))][position]
            yield ast.unparse(ast.fix_missing_locations(Replace().visit(tree)))


def numbers(value):
    if isinstance(value, dict | list | tuple):
        return [
            n for v in (value.values() if isinstance(value, dict) else value) for n in numbers(v)
        ]
    return np.ravel(value.detach() if torch.is_tensor(value) else value).tolist()


def behaviour(function, case, trained):
    """The result and its gradients, without the judge's own means of comparing."""
    given = deepcopy(case)
    inputs = [
        t
        for at in trained
        for t in (given[at].values() if isinstance(given[at], dict) else [given[at]])
    ]
    for tensor in inputs:
        tensor.requires_grad_()
    result = function(*given)
    if inputs and result.requires_grad:
        result.square().sum().backward()
    return numbers([result, [0 * t if t.grad is None else t.grad for t in inputs]])


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_mutant_that_passes_behaves_as_the_solution(name):
    exercise, solution, rng = EXERCISES[name], define(name, SOLVED[name]), random.Random(99)
    cases, survivors = [exercise.draw(rng) for _ in range(5 * exercise.random_cases)], []
    sources = {s for s in mutants(SOLVED[name]) if exercise.trained or ".detach()" not in s}
    with warnings.catch_warnings(action="ignore"):
        for source in sources:
            if exercise.judge(mutant := define(name, source)).status == "right":
                survivors.append(source)
                for case in cases:
                    got, expected = (
                        behaviour(f, case, exercise.trained) for f in (mutant, solution)
                    )
                    assert got == pytest.approx(expected, rel=1e-3, abs=1e-4), source
    assert len(survivors) < len(sources) / 3
