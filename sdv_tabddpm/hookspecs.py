"""Every hook that the synthesizer and the benchmark call. See docs/plugins.md."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    import pandas as pd
    from torch import nn

    from .diffusion.denoisers import DenoiserShape
    from .diffusion.training import TrainingReport

hookspec = pluggy.HookspecMarker("sdv_tabddpm")
hookimpl = pluggy.HookimplMarker("sdv_tabddpm")


class _Hooks:
    @hookspec(firstresult=True)
    def tabddpm_describe(self, component: Any) -> dict[str, Any] | None:
        """Called at export, for each fitted transformer or constraint that is not built in.

        Return None if it is not yours. Otherwise return JSON data whose "plugin" is the name to
        install; the sampler hands the same data to `tabddpm_decoder`.
        """

    @hookspec(firstresult=True)
    def tabddpm_denoiser(self, name: str, shape: DenoiserShape) -> nn.Module | None:
        """Called at fit and at load, when `denoiser=name` is not built in. Return None if it is not yours."""

    @hookspec(firstresult=True)
    def tabddpm_rival(self, name: str) -> dict[str, Any] | None:
        """Called by the benchmark, for each rival that it is given. Return None if it is not yours.

        Otherwise return "file", the path of a Python file that defines `fit`, and optionally
        "python", the interpreter that runs it, and "settings", more keywords for `fit`.
        """

    @hookspec(firstresult=True)
    def tabddpm_text_model(self, column: str, texts: pd.Series, rows: pd.DataFrame) -> dict[str, Any] | None:
        """Called at fit, for each column of free text, with its real texts and their rows' categories and numbers.

        Return None to keep the built-in text. Otherwise return JSON data whose "plugin" is the name to
        install; whatever samples hands the same data to `tabddpm_decoder`.
        """

    @hookspec
    def tabddpm_watch(self, report: TrainingReport) -> bool | None:
        """Called after each epoch, and at least every 100 steps. Return True to end the fit there.

        Here a `TabDDPMSynthesizer`'s `sample` draws from the model as it stands, and leaves the fit unchanged.
        """


def of_plugin(description: dict[str, Any] | None, subject: str) -> dict[str, Any] | None:
    """What a hook returned, once it is clear that a sampler can name the plugin that it needs."""
    if description is not None and "plugin" not in description:
        raise ValueError(f"The plugin that describes {subject} must give its name under 'plugin'.")
    return description


@cache
def plugin_manager() -> pluggy.PluginManager:
    """The manager, with every plugin of the `sdv_tabddpm` entry point group registered."""
    manager = pluggy.PluginManager("sdv_tabddpm")
    manager.add_hookspecs(_Hooks)
    manager.load_setuptools_entrypoints("sdv_tabddpm")
    return manager
