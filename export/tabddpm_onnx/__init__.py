"""Sample a TabDDPM export with onnxruntime alone."""

from typing import TYPE_CHECKING, Any

from .hookspecs import hookimpl, plugin_manager

if TYPE_CHECKING:
    from ._sampler import Sampler

__all__ = ["Sampler", "hookimpl", "plugin_manager"]


def __getattr__(name: str) -> Any:
    """The sampler loads on first use, so that the commands show their help without pandas."""
    if name != "Sampler":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from ._sampler import Sampler

    return Sampler
