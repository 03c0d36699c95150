"""Which float type matrix products run in."""

from __future__ import annotations

import os

import torch


def has_native_bfloat16(device: torch.device) -> bool:
    """Emulated bfloat16 is several times slower than float32, so only hardware support counts."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # oneDNN does the products, and this variable can hold it below what the processor offers.
    ceiling = os.environ.get("ONEDNN_MAX_CPU_ISA", "ALL").upper()
    if not any(word in ceiling for word in ("ALL", "DEFAULT", "BF16", "FP16", "AMX")):
        return False
    return bool(torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported())
