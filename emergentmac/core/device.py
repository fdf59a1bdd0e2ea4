"""Torch's settings for a job."""

import torch

from emergentmac.core.errors import ConfigError
from emergentmac.core.experiment import RunSettings


def check_device(run: RunSettings) -> None:
    device = torch.device(run.device)
    if device.type != "cpu" and (device.index or 0) >= torch.get_device_module(device).device_count():
        raise ConfigError(f"device={device} is not available to this torch. Use device=cpu.")


def prepare_torch(run: RunSettings) -> None:
    """Set its threads, flush denormals and check the device."""
    torch.set_num_threads(run.threads)
    torch.set_flush_denormal(True)  # the probabilities of unlikely options underflow, which is slow
    check_device(run)


def update_dtype(precision: str, device: torch.device) -> torch.dtype:
    """Of the hidden layers in an update. Weights, losses and play are always float32."""
    native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()  # elsewhere it is emulated, and slower
    return torch.bfloat16 if precision == "bfloat16" or (precision == "auto" and native) else torch.float32
