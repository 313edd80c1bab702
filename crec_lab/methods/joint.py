from crec_lab.methods.method import Method


class Joint(Method):
    """Trains once on all tasks together, so it has nothing to forget. It is the upper baseline."""

    merges_tasks = True
