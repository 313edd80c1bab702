"""Shortcuts through the plain MAttNet. Read that first: it has the same layers and scores."""
