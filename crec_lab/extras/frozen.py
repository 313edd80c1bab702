from crec_lab.methods.method import Method, Task


class Frozen(Method):
    """Trains nothing, so that a zero-shot or rule-based model can stand beside the others."""

    def begin_task(self, task: Task) -> Task:
        return task._replace(epochs=0)
