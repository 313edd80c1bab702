"""Many runs at once: `run` and `compare`, sweeps, tables and reports."""
