"""Runs in a notebook's kernel before the first cell."""

from crec_lab.config import RECIPES

RECIPES["scenes"]["epochs"] = 2
del RECIPES  # a notebook must import what it uses
