"""From real rows to the network that is kept: a teacher learns them and draws rows, and a student learns those."""

from __future__ import annotations

import copy
import math
import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from tabddpm_onnx.core.drawing.pipeline import is_context

from ..diffusion.model import Diffusion
from ..diffusion.rows import Rows
from ..diffusion.sizing import NARROW_STEPS, may_guide, rows_to_draw, student_layers, student_settings
from ..diffusion.training import Substitute, Trainer, TrainingReport
from .course import Course, FitPlan, Lesson, Steps
from .network import Network, build_diffusion
from .teachers.choosing import MARGIN, UNBEATEN, Teacher, candidates, detection, heard_by_trees
from .teachers.network import NetworkTeacher
from .teachers.trees import TreeTeacher

DRAWN_AT_ONCE = 8192
HURRIED_STEPS = 200
TREES, TEACHER, DRAWING, STUDENT = "growing trees", "training the teacher", "drawing rows", "training the student"
SHARES = {TREES: 0.2, TEACHER: 0.45, DRAWING: 0.1, STUDENT: 0.45}  # of the time, among the phases that a fit has


@dataclass(frozen=True)
class Terms:
    """What the user, the table or the fit of a whole database has settled."""

    ordered: tuple[str, ...] = ()  # see `Lesson`
    seconds: float | None = None
    share: float = 1.0  # of a fit's time, where it has many networks
    steps: int | None = None  # this and the rest are the student's
    batch_size: int | None = None
    learning_rate: float | None = None
    keeps_layers: bool = False  # or else it may be narrower than its teacher


class TaughtCourse(Course):
    """The first network is the teacher, unless trees are."""

    def __init__(self, rows: Rows, plan: FitPlan, device: torch.device, terms: Terms) -> None:
        self.terms, self.started = terms, time.perf_counter()
        self.trees: TreeTeacher | None = None
        self.resumed: dict[str, Any] | None = None  # the student's state, until it has its rows again
        is_short = terms.steps is not None and terms.steps == plan.settings.train_steps
        kinds = candidates(rows, plan.layout, terms.seconds, is_short=is_short)
        skipped = [phase for kind, phase in (("trees", TREES), ("diffusion", TEACHER)) if kind not in kinds]
        whole = sum(share for phase, share in SHARES.items() if phase not in skipped)
        self.shares = {phase: share / whole * (phase not in skipped) for phase, share in SHARES.items()}
        self.kinds = [plan.lesson.teacher] if plan.lesson else kinds
        self.phase, self.done = TREES if "trees" in self.kinds else TEACHER, 0.0
        super().__init__(rows, plan, None, device, self._seconds(TEACHER))

    def _seconds(self, phase: str) -> float | None:
        return self.terms.seconds and self.terms.seconds * (self.shares[phase] or SHARES[phase])

    @property
    def progress(self) -> float:
        later = list(self.shares.values())[list(self.shares).index(self.phase) :]
        return max(0.0, 1 - sum(later[1:]) - later[0] * (1 - self.done))

    @property
    def reports(self) -> list[TrainingReport]:
        return self.first.reports + (self.trainer.reports if self.phase == STUDENT else [])

    def _train(self, phase: str) -> Steps:
        trainer, self.phase, self.done = self.trainer, phase, self.trainer.progress
        while trainer.progress < 1:
            report, self.done = trainer.step(), trainer.progress
            if report:
                trainer.reports[-1] = report = replace(report, progress=self.progress, is_teacher=phase == TEACHER)
            yield report

    def _grow_trees(self) -> Iterator[None]:
        trees = TreeTeacher(heard_by_trees(self.rows, self.plan.seed), self.plan.layout, self.terms.ordered)
        for done in trees.learn(self.plan.layout.fields):
            self.done = done
            yield None
        self.trees = trees

    def _network_teacher(self) -> NetworkTeacher:
        layout, contexts = self.plan.layout, TreeTeacher(self.rows, self.plan.layout)
        list(contexts.learn([field for field in layout.fields if is_context(field.column)]))
        return NetworkTeacher(
            Network(self.first.settle(copy.deepcopy(self.first.model)), layout), self.device, contexts
        )

    def _learn(self) -> Generator[TrainingReport | None, None, Teacher]:
        """Trees are the quicker, so a network competes with them only if their rows can be told from the real ones."""
        if "trees" in self.kinds:
            yield from self._grow_trees()
        if self.trees and "diffusion" not in self.kinds:
            return self.trees
        to_beat = detection(self.trees, self.rows, self.plan.seed) - MARGIN if self.trees else 1.0
        if self.trees and to_beat <= UNBEATEN:
            return self.trees
        yield from self._train(TEACHER)
        network = self._network_teacher()
        return self.trees if self.trees and detection(network, self.rows, self.plan.seed) >= to_beat else network

    def _lesson(self, teacher: Teacher, most_steps: int | None = None) -> Lesson:
        layout, terms, is_trees = self.plan.layout, self.terms, isinstance(teacher, TreeTeacher)
        taught = replace(self.plan.settings, train_steps=self.first.position.step)
        weights = sum(each.numel() for each in self.first.model.parameters())
        pace = self.plan.settings if is_trees else taught
        settings = student_settings(pace, len(self.rows), weights, terms.share, terms.batch_size)
        layers = pace.layers if terms.keeps_layers else student_layers(pace.layers, layout.numbers, layout.level_counts)
        gain = NARROW_STEPS if layers[0] < pace.layers[0] and not terms.steps else 1
        if terms.steps:
            settings = replace(settings, train_steps=terms.steps, batch_size=pace.batch_size)
        steps = min(filter(None, [int(gain * (settings.train_steps or 0)), most_steps]))
        return Lesson(
            "trees" if is_trees else "diffusion",
            taught,
            terms.ordered,
            not is_trees
            and may_guide(self.rows.family_count, layout.numbers - self.rows.context_numbers, layout.level_counts),
            rows_to_draw(math.ceil(steps * settings.batch_size / gain), teacher.cost_of_a_row),
            replace(
                settings, layers=layers, train_steps=steps, learning_rate=terms.learning_rate or settings.learning_rate
            ),
        )

    def _draw(self, teacher: Teacher, count: int, seconds: float | None) -> Generator[None, None, Rows]:
        random, parts, started = np.random.default_rng(self.plan.seed), list[Rows](), time.perf_counter()
        for first in range(0, count, DRAWN_AT_ONCE):
            self.phase, self.done = DRAWING, first / count
            yield None
            parts.append(teacher.draw(min(DRAWN_AT_ONCE, count - first), random))
            if seconds and time.perf_counter() - started > seconds:
                break
        return Rows.joined(parts)

    def _teach(self, teacher: Teacher, lesson: Lesson) -> Steps:
        plan, seconds = self.plan, self.terms.seconds
        rows = yield from self._draw(teacher, lesson.rows, None if plan.lesson else self._seconds(DRAWING))
        guide = self.first.model.eval() if lesson.is_guided else None
        left = seconds and max(seconds - (time.perf_counter() - self.started), seconds / 4)
        seed = plan.seed + 1  # with the teacher's, it would start from the same weights and get the same noise
        model = build_diffusion(lesson.settings, plan.layout, None, seed)
        substitute = Substitute(guide, len(self.rows), self.first.model.has_level)
        self.trainer = Trainer(model, rows, seed, self.device, left, substitute)
        self.plan = replace(plan, lesson=replace(lesson, rows=len(rows)))
        if self.resumed:
            self.trainer.resume(self.resumed)
        yield from self._train(STUDENT)

    def steps(self) -> Steps:
        teacher = yield from self._learn()
        yield from self._teach(teacher, self.plan.lesson or self._lesson(teacher))

    def finish(self) -> Diffusion:
        """A teacher is never kept, so a fit that ends before it has a student gives one a short lesson."""
        if self.phase != STUDENT:
            teacher = self.trees or self._network_teacher()
            self.resumed, self.plan = None, replace(self.plan, lesson=None)
            self.terms = replace(self.terms, steps=None)
            list(self._teach(teacher, self._lesson(teacher, HURRIED_STEPS)))
        return self.trainer.settle(self.trainer.model)

    def state(self) -> dict[str, Any]:
        return super().state() | {"student": self.trainer.state() if self.phase == STUDENT else self.resumed}

    def resume(self, state: dict[str, Any]) -> None:
        """A network that has begun goes on, even if an earlier release began it where this one would grow trees."""
        super().resume(state)
        self.resumed = state.get("student")
        if self.first.position.step and self.kinds == ["trees"] and not self.plan.lesson:
            self.kinds = ["diffusion"]
