"""Runs in a notebook's kernel before the first cell."""

from crec_lab.lab.recipes import RECIPES

RECIPES.append({"when": {"scenes": True}, "settings": {"epochs": 2}})
del RECIPES  # a notebook must import what it uses
