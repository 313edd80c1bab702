"""MAttNet rearranged for speed. Read the plain one first: it has the same weights and scores."""
