"""Checks the device before work starts."""

import torch

from crec_lab.config import DEVICES
from crec_lab.errors import InputError, require_choice


def require_device(device: str) -> None:
    require_choice("device", device, DEVICES)
    if not getattr(torch, device).is_available():
        raise InputError(f"This torch finds no {device} device. Use the device 'cpu'.")
