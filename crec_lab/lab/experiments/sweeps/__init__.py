"""Grids of runs, on this machine or on a Slurm cluster."""
