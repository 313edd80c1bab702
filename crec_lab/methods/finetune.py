from crec_lab.methods.method import Method


class Finetune(Method):
    """Trains on one task after another, and remembers nothing. It is the lower baseline."""

    begins_as_finetuning = True
