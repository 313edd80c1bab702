from crec_lab.methods.method import Method


class FirstTask(Method):
    """Learns task 1, and then stops. A method that does not beat it has gained nothing by going on.

    Online, it stops after the window in which task 1 would end without blur.
    """

    stops_after_task_1 = True
    begins_as_finetuning = True
