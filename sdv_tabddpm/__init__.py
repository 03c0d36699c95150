"""TabDDPM as an SDV synthesizer, with an export to ONNX.

Names load on first use: every `import sdv` imports this package through its entry point.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .adapter.related import TabDDPMMultiTableSynthesizer
    from .adapter.sequences import TabDDPMSequenceSynthesizer
    from .adapter.smote import SMOTESynthesizer
    from .adapter.synthesizer import TabDDPMSynthesizer
    from .detect.detection import detect_metadata
    from .hookspecs import hookimpl, plugin_manager

__all__ = [
    "SMOTESynthesizer",
    "TabDDPMMultiTableSynthesizer",
    "TabDDPMSequenceSynthesizer",
    "TabDDPMSynthesizer",
    "detect_metadata",
    "hookimpl",
    "plugin_manager",
]

_HOMES = {
    "SMOTESynthesizer": ".adapter.smote",
    "TabDDPMMultiTableSynthesizer": ".adapter.related",
    "TabDDPMSequenceSynthesizer": ".adapter.sequences",
    "TabDDPMSynthesizer": ".adapter.synthesizer",
    "detect_metadata": ".sdtypes.detection",
    "hookimpl": ".hookspecs",
    "plugin_manager": ".hookspecs",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name.endswith("Synthesizer"):
        import_module("sdv")  # first, or its entry point would find our module half imported
    return getattr(import_module(_HOMES[name], __name__), name)
