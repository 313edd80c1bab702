"""Checks the device before work starts."""

from crec_lab._support.errors import InputError, require_choice

DEVICES = ("cpu", "cuda", "mps")


def require_device(device: str) -> None:
    import torch  # not before, or --help would wait for it

    require_choice("device", device, DEVICES)
    if not getattr(torch, device).is_available():
        raise InputError(f"This torch finds no {device} device. Use the device 'cpu'.")
