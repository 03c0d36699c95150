"""TabDDPM as an SDV synthesizer, with an export to ONNX.

Names load on first use: every `import sdv` imports this package through its entry point.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .adapter.detection import detect_metadata
    from .adapter.related import TabDDPMMultiTableSynthesizer
    from .adapter.sequences import TabDDPMSequenceSynthesizer
    from .adapter.smote import SMOTESynthesizer
    from .adapter.synthesizer import TabDDPMSynthesizer
    from .api import PoorVerdict, fit, synthesize
    from .hookspecs import hookimpl, plugin_manager

__all__ = [
    "PoorVerdict",
    "SMOTESynthesizer",
    "TabDDPMMultiTableSynthesizer",
    "TabDDPMSequenceSynthesizer",
    "TabDDPMSynthesizer",
    "detect_metadata",
    "fit",
    "hookimpl",
    "plugin_manager",
    "synthesize",
]

_HOMES = {
    **{"SMOTESynthesizer": ".adapter.smote", "TabDDPMSynthesizer": ".adapter.synthesizer"},
    **{"TabDDPMMultiTableSynthesizer": ".adapter.related", "TabDDPMSequenceSynthesizer": ".adapter.sequences"},
    **{"detect_metadata": ".adapter.detection", "hookimpl": ".hookspecs", "plugin_manager": ".hookspecs"},
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES.get(name, ".api"), __name__), name)
