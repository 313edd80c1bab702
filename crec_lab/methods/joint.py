from crec_lab.methods.method import Method


class Joint(Method):
    """Trains once on all tasks together, so it has nothing to forget: the ceiling."""

    merges_tasks = True
