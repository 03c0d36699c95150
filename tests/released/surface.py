"""The names, parameters and flags that the packages offer."""

import argparse
import dataclasses
import inspect
import json
from importlib.metadata import entry_points
from unittest import mock

import pytest

import sdv_tabddpm
import tabddpm_onnx
from sdv_tabddpm import evaluation


def parameters_of(function):
    """Each as a caller may pass it: by place, by name, or not at all."""
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        yield each.name
        if each.kind is each.POSITIONAL_OR_KEYWORD:
            yield f"{each.name} at {place}"
        if each.default is not each.empty:
            yield f"{each.name} is optional"


def flags_of(script):
    with (
        mock.patch.object(argparse.ArgumentParser, "parse_args", autospec=True, side_effect=SystemExit) as parse,
        pytest.raises(SystemExit),
    ):
        entry_points(group="console_scripts")[script].load()([])
    for name, command in parse.call_args.args[0]._subparsers._group_actions[0].choices.items():
        flags = []
        for action in command._actions:
            names = action.option_strings or [action.dest]
            flags += [*names, *(f"{names[-1]} {choice}" for choice in action.choices or ())]
            flags += [] if action.required else [f"{names[-1]} is optional"]
        yield f"{script} {name}", flags


def public_surface():
    from sdv_tabddpm.diffusion.denoisers import DenoiserShape
    from sdv_tabddpm.diffusion.training import TrainingReport
    from sdv_tabddpm.evaluation import closeness, efficiency, report, tuning
    from sdv_tabddpm.measures import fidelity

    surface = {}
    for package in (sdv_tabddpm, tabddpm_onnx, evaluation):
        surface[package.__name__] = package.__all__
        for name in package.__all__:
            member = getattr(package, name)
            if inspect.isfunction(member) or (inspect.isclass(member) and not issubclass(member, Exception)):
                surface[name] = list(parameters_of(member))
            for method, function in inspect.getmembers(member, inspect.isfunction) if inspect.isclass(member) else ():
                if not method.startswith("_"):
                    surface[f"{name}.{method}"] = list(parameters_of(function))
    for package in (sdv_tabddpm, tabddpm_onnx):
        surface |= {name: list(hook.spec.argnames) for name, hook in vars(package.plugin_manager().hook).items()}
    results = {
        "shape of a denoiser": DenoiserShape,
        "report of training": TrainingReport,
        "result of privacy": closeness.Privacy,
        "result of ml_efficiency": efficiency.Efficiency,
        "result of detection": fidelity.Detection,
        "result of evaluate": report.Report,
        "result of tune": tuning.Tuned,
    }
    for name, kind in results.items():
        members = [*(field.name for field in dataclasses.fields(kind)), *vars(kind)]
        surface[name] = sorted({member for member in members if not member.startswith("_")})
    return surface | dict([*flags_of("sdv-tabddpm"), *flags_of("tabddpm-onnx")])


def write_surface(path):
    lines = [f" {json.dumps(name)}: {json.dumps(parts)}" for name, parts in public_surface().items()]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
