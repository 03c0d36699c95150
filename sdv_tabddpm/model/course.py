"""The training of a fit, in small pieces of work, and what it has decided."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch

from tabddpm_onnx.core.columns.layout import Layout

from ..diffusion.model import Diffusion
from ..diffusion.rows import Rows
from ..diffusion.settings import Settings
from ..diffusion.training import Trainer, TrainingReport
from .network import build_diffusion
from .teachers.choosing import Kind

Steps = Iterator[TrainingReport | None]


@dataclass(frozen=True)
class Lesson:
    """What a student was taught, and by whom: enough to teach another in the same way."""

    teacher: Kind
    teacher_settings: Settings  # of a diffusion, with the steps that it took
    ordered: tuple[str, ...]  # the fields whose levels trees take for numbers
    is_guided: bool  # by the teacher's velocities
    rows: int
    settings: Settings


@dataclass(frozen=True)
class FitPlan:
    """What a fit has decided. A checkpoint holds it, so that a release with other defaults can resume."""

    layout: Layout
    settings: Settings  # of the first network
    seed: int
    lesson: Lesson | None = None  # once a teacher has learned


class Course:
    """One network learns the rows as they are: the paper's does, and one whose rows are differentially private."""

    phase = "training"

    def __init__(self, rows: Rows, plan: FitPlan, label: int | None, device: torch.device, seconds: float | None):
        self.rows, self.plan, self.device = rows, plan, device
        model = build_diffusion(plan.settings, plan.layout, label, plan.seed)
        self.first = self.trainer = Trainer(model, rows, plan.seed, device, seconds)  # `trainer` is the latest

    @property
    def progress(self) -> float:
        return self.first.progress

    @property
    def reports(self) -> list[TrainingReport]:
        return self.first.reports

    def steps(self) -> Steps:
        """After each, it may be stored or ended."""
        while self.first.progress < 1:
            yield self.first.step()

    def finish(self) -> Diffusion:
        """The network to keep, whether or not all steps were taken."""
        return self.first.model

    def state(self) -> dict[str, Any]:
        return {"trainer": self.first.state()}

    def resume(self, state: dict[str, Any]) -> None:
        self.first.resume(state["trainer"])
