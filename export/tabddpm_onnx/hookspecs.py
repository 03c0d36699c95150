"""The hook through which a plugin decodes what it described at export. See docs/plugins.md."""

from __future__ import annotations

from functools import cache
from typing import Any

import pluggy

hookspec = pluggy.HookspecMarker("tabddpm_onnx")
hookimpl = pluggy.HookimplMarker("tabddpm_onnx")


class _Hooks:
    @hookspec(firstresult=True)
    def tabddpm_decoder(self, description: dict[str, Any]) -> Any:
        """Called when a file is opened, for each transformer, constraint or text model that a plugin described.

        Return None if `description` is another plugin's. For a transformer, return an object with
        `decode(processed)` and `encode(values)`; for a constraint, one with `reverse(rows)` and
        `is_valid(rows)`; for a text model, one with `write(cells)`.
        """


@cache
def plugin_manager() -> pluggy.PluginManager:
    """The manager, with every plugin of the `tabddpm_onnx` entry point group registered."""
    manager = pluggy.PluginManager("tabddpm_onnx")
    manager.add_hookspecs(_Hooks)
    manager.load_setuptools_entrypoints("tabddpm_onnx")
    return manager


def from_plugin(description: dict[str, Any]) -> Any:
    """The object that a plugin builds from its description."""
    if (built := plugin_manager().hook.tabddpm_decoder(description=description)) is None:
        raise ImportError(f"it needs the plugin {description['plugin']!r}, which is not installed")
    return built
