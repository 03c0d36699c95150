"""Sample a TabDDPM export with onnxruntime alone."""

from ._sampler import Sampler
from .hookspecs import hookimpl, plugin_manager

__all__ = ["Sampler", "hookimpl", "plugin_manager"]
