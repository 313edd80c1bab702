from crec_lab.methods.method import Method


class Frozen(Method):
    """Trains nothing, so that a zero-shot or rule-based model can be compared with the others."""

    is_frozen = True
