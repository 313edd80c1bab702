"""Figures, and the widgets that wrap them."""
