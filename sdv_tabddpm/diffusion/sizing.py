"""The default recipe's size and length, from the table's shape alone."""

from __future__ import annotations

import math
from dataclasses import replace

from .settings import DEFAULT, Settings

SMALL_TABLE, LARGE_TABLE = 5_000, 100_000  # rows
USUAL_WEIGHTS = 1_200_000  # a larger network gets fewer steps, so that its fit still takes minutes
ENDING = 0.5  # the cool-down after a stop, as a multiple of the steps that are kept
SPARE_ROWS, SPARE_PRODUCTS = 2**20, 5e11  # of training, and those times the weights: under a minute
LEAST_STUDENT, MOST_STUDENT = 0.7, 4  # times its teacher's training
STUDENT_BATCH, FEWEST_STUDENT_STEPS = 512, 200  # a smaller batch gives a short lesson that many
STUDENT_RATE = 8e-3  # it has rows enough for a pace at which a teacher would memorise
STUDENT_WIDTH, WIDTH_FOR_A_COLUMN = 5 / 8, 3  # of its teacher's, as long as the row fits
NARROW_STEPS = 1.4  # times as many, which a narrower student takes in the same time
FEWEST_DRAWN, USUAL_DRAWN, MOST_DRAWN = 2048, 8192, 500_000  # rows
PEOPLE_FOR_A_VELOCITY = 500  # with fewer, the velocities of many numbers add up to tell who they were
FEWEST_STEPS = 10  # of sampling
USUAL_COST = 6.0  # of drawing a row. A table of many categories costs more, and gets fewer


def longest_fit(rows: int) -> int:
    """In steps. Beyond this a table of few columns is copied before its held-out rows show it."""
    return max(50, 20 + rows // 2)  # fewer would leave the columns nearly independent


def earliest_stop(rows: int) -> float:
    """So that a few unlucky held-out rows cannot end a fit before it has learned."""
    return min(0.3 * longest_fit(rows), 200)


def shortest_stopped_fit(rows: int) -> float:
    return (1 + ENDING) * earliest_stop(rows)


def _is_mostly_categories(numbers: int, level_counts: tuple[int, ...]) -> bool:
    """Width and depth go into the shapes that numbers make together. Links between a few categories need little."""
    return numbers <= 5 and 2 * numbers <= len(level_counts) <= 20 and sum(level_counts) <= 512


def steps_to_reveal(level_counts: tuple[int, ...]) -> int:
    """One for each code, so that each is drawn knowing the ones before it. The spare ones absorb rounded timesteps."""
    return min(128, 1 + 13 * len(level_counts) // 12)


def default_settings(rows: int, numbers: int, level_counts: tuple[int, ...], *, on_gpu: bool) -> Settings:
    """A ceiling on the length: training stops sooner where the held-out rows say so."""
    columns = numbers + len(level_counts)
    width, depth, length = 256 if columns <= 128 else 512, 3, 1.0
    if rows < SMALL_TABLE and columns <= 128:  # more steps then gain more than a wider network does
        width = 128 if columns <= 16 and sum(level_counts) <= 256 else 192
    elif SMALL_TABLE <= rows <= LARGE_TABLE and _is_mostly_categories(numbers, level_counts):
        width, depth, length = 128, 2, 0.7  # any longer, and its student would tell who was in the table
    weights = 3 * depth * width**2 + width * (min(18 * numbers, 4 * numbers + 1024) + sum(level_counts))
    if rows < SMALL_TABLE:
        batch_size, steps = 256, 2000.0
    else:
        batch_size, steps = 1024, 4000 * length * min(2, max(1, math.sqrt(rows / LARGE_TABLE)))
    if on_gpu and rows >= SMALL_TABLE:
        width, depth, steps = 512, 3, 4 * steps
    elif not on_gpu:
        steps *= max(0.25, min(1, USUAL_WEIGHTS / weights))
    return replace(
        DEFAULT,
        layers=(width,) * depth,
        batch_size=batch_size,
        train_steps=min(int(steps), longest_fit(rows)),
        held_out_share=DEFAULT.held_out_share if rows >= 50 else 0.0,
        sampling_steps=max(FEWEST_STEPS, steps_to_reveal(level_counts)),
    )


def may_guide(families: int, numbers: int, level_counts: tuple[int, ...]) -> bool:
    """Whether a student may hear its teacher's velocities. They tell more than its rows, and only shapes need them."""
    return families >= max(SMALL_TABLE, PEOPLE_FOR_A_VELOCITY * numbers) and not _is_mostly_categories(
        numbers, level_counts
    )


def student_layers(teacher: tuple[int, ...], numbers: int, level_counts: tuple[int, ...]) -> tuple[int, ...]:
    """A student gains more from steps than from width, and its width is what sampling costs."""
    is_plain = numbers <= 10 and numbers < len(level_counts) <= 20 and sum(level_counts) <= 512
    width, depth = (min(128, STUDENT_WIDTH * teacher[0]), 2) if is_plain else (STUDENT_WIDTH * teacher[0], len(teacher))
    width = max(width, WIDTH_FOR_A_COLUMN * (numbers + len(level_counts)))
    return (min(teacher[0], 16 * math.ceil(width / 16)),) * depth


def student_settings(teacher: Settings, rows: int, weights: int, share: float, batch_size: int | None) -> Settings:
    """A quick teacher's student trains for longer than it did, within its `share` of a time that anybody can spare."""
    taught = (longest_fit(rows) if teacher.train_steps is None else teacher.train_steps) * min(rows, teacher.batch_size)
    wanted = max(2 * taught, min(MOST_STUDENT * taught, SPARE_ROWS))
    work = min(wanted, max(LEAST_STUDENT * taught, share * SPARE_PRODUCTS / weights))
    usual = teacher.batch_size if work > SPARE_ROWS else int(min(STUDENT_BATCH, max(64, work / FEWEST_STUDENT_STEPS)))
    steps = max(1, int(work / (batch_size or usual)))
    return replace(
        teacher, train_steps=steps, batch_size=batch_size or usual, learning_rate=STUDENT_RATE, held_out_share=0.0
    )


def rows_to_draw(work: int, cost_of_a_row: float) -> int:
    """For a student that trains on `work` rows. Both count in rows of training."""
    effort = max(work / 3, min(work, USUAL_DRAWN * min(cost_of_a_row, USUAL_COST)))
    fewest = min(work / 2, FEWEST_DRAWN) if cost_of_a_row > USUAL_COST else 1  # or their marginals would be noisy
    return math.ceil(min(MOST_DRAWN, max(effort / cost_of_a_row, fewest)))
