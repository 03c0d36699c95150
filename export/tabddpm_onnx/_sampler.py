"""The production sampler."""

from __future__ import annotations

import os
import threading
from collections.abc import Hashable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from ._chain import Chain, DeviceError, open_session
from ._completion import ATTEMPTS, Request
from ._dask import lazy_frame
from ._file import DESCRIPTION_KEY, VERSION_KEY, from_json, verify
from ._layout import Floats, Known, Positions
from ._table import ExportedTable

BLOCK_ROWS = 512
CHUNK_ROWS = 64 * BLOCK_ROWS  # decoded at a time, which bounds the working memory
_NOISE, _GENERATED = 0, 1  # separate streams of one seed


def check_count(name: str, value: Any, minimum: int = 0) -> None:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < minimum:
        raise ValueError(f"`{name}` must be a whole number of at least {minimum}, not {value!r}.")


class Sampler:
    """Draws rows from a file written by `TabDDPMSynthesizer.export_onnx`.

    One sampler may be shared between threads, and pickled to other processes.

    Args:
        path: The `.onnx` file.
        device: "cpu", or "cuda" with `tabddpm-onnx[gpu]`. It never falls back to the CPU.
        threads: How many cores one call may use; all by default. It does not change the rows.
    """

    def __init__(
        self, path: str | os.PathLike[str], *, device: Literal["cpu", "cuda"] = "cpu", threads: int | None = None
    ) -> None:
        if device not in ("cpu", "cuda"):
            raise ValueError(f"`device` must be 'cpu' or 'cuda', not {device!r}.")
        if threads is not None:
            check_count("threads", threads, 1)
        self.__setstate__({"path": str(path), "content": Path(path).read_bytes(), "device": device, "threads": threads})

    def __getstate__(self) -> dict[str, Any]:
        return self._source

    def __setstate__(self, source: dict[str, Any]) -> None:
        self._source = source
        try:
            verify(source["content"])
            session = open_session(source["content"], source["device"])
            properties = session.get_modelmeta().custom_metadata_map
            self._version = int(properties[VERSION_KEY])
            self._description = from_json(properties[DESCRIPTION_KEY])
            self._chain = Chain(session, self._description["chain"], source["device"])
            self._table = ExportedTable(self._description["table"])
            self._about = dict(self._description["about"])
        except DeviceError:
            raise
        except ImportError as error:
            raise ImportError(f"Cannot open {source['path']}: {error}.") from error
        except Exception as error:
            # onnxruntime's errors share no base class, and a bad description can fail in any way.
            cause = str(error) if type(error) is ValueError else f"it is malformed ({error!r:.200})"
            raise ValueError(f"Cannot open {source['path']}: {cause.rstrip('.')}.") from error
        self._threads = source["threads"] or _usable_cores()
        self._lock = threading.Lock()
        self._stream_seed, self._stream_row, self._stream_process = 0, 0, 0

    def info(self) -> dict[str, Any]:
        """What the file holds: its versions, recipe, steps, columns with their dtypes, and constraints."""
        table = self._table
        return {
            "format_version": self._version,
            **self._about,
            "steps": self._chain.steps,
            "columns": {column.label: column.dtype["name"] for column in table.columns.values()},
            "constraints": [constraint.name for constraint in table.constraints + table.checks],
        }

    def sample(
        self,
        num_rows: int,
        *,
        seed: int | None = None,
        start: int = 0,
        conditions: Mapping[Hashable, Any] | None = None,
    ) -> pd.DataFrame:
        """Rows `start` to `start + num_rows` of the endless table that `seed` stands for.

        Without a seed, each call continues this sampler's own random stream. `conditions` fixes
        columns to one value each; None asks for a null.
        """
        chunks = list(self.stream(num_rows, seed=seed, start=start, conditions=conditions))
        return self._table.join(chunks).set_axis(pd.RangeIndex(num_rows))

    def stream(
        self,
        num_rows: int,
        *,
        seed: int | None = None,
        start: int = 0,
        conditions: Mapping[Hashable, Any] | None = None,
        chunk_rows: int = CHUNK_ROWS,
    ) -> Iterator[pd.DataFrame]:
        """The rows of `sample`, in frames of at most `chunk_rows`, in flat memory."""
        check_count("chunk_rows", chunk_rows, 1)
        fixed = pd.DataFrame({label: [value] for label, value in (conditions or {}).items()}, index=[0])
        self._table.conditions(fixed, enforce_bounds=self._table.enforce_bounds)
        is_seeded = seed is not None
        stream_seed, first = self._claim(num_rows, seed, start)

        def chunks() -> Iterator[pd.DataFrame]:
            for low in range(first, first + max(num_rows, 1), chunk_rows):
                high = min(low + chunk_rows, first + num_rows)
                # A seeded row must not depend on its neighbours in the call, so whole blocks are drawn.
                lead = low % BLOCK_ROWS if is_seeded else 0
                count = lead + high - low + (-high % BLOCK_ROWS if is_seeded else 0)
                known = fixed.iloc[np.zeros(max(count, 1), dtype=np.intp)]
                request = self._table.conditions(known, enforce_bounds=False)
                plain = self._complete(request, stream_seed, low - lead).iloc[lead : lead + high - low]
                yield self._finish(plain, request, stream_seed, low, lead)

        return chunks()

    def to_dask(
        self,
        num_rows: int,
        *,
        seed: int,
        conditions: Mapping[Hashable, Any] | None = None,
        partition_rows: int = 16 * CHUNK_ROWS,
    ) -> Any:
        """The rows of `sample` as a lazy Dask DataFrame, each partition a range of them."""
        check_count("num_rows", num_rows)
        check_count("seed", seed)
        check_count("partition_rows", partition_rows, 1)
        return lazy_frame(self, num_rows, seed, conditions, partition_rows)

    def sample_remaining_columns(
        self, known_columns: pd.DataFrame, *, seed: int | None = None, start: int = 0
    ) -> pd.DataFrame:
        """One whole row for each row of `known_columns`, with its index. A null there asks for a null.

        Keys are those of the seed's rows from `start` on.
        """
        request = self._table.conditions(known_columns, enforce_bounds=self._table.enforce_bounds)
        if not request.rows:
            return self.sample(0)
        seed, first = self._claim(request.rows, seed, start)
        return self._finish(self._complete(request, seed, first), request, seed, first, 0).set_axis(known_columns.index)

    def impute(self, frame: pd.DataFrame, *, seed: int | None = None) -> pd.DataFrame:
        """A copy of `frame` with a value drawn for each null, given the rest of its row."""
        request = self._table.imputation(frame)
        if not request.rows:
            return frame.copy()
        stream_seed, first = self._claim(request.rows, seed, 0)
        drawn = dict.fromkeys(self._table.columns, 0)

        def generate(name: str, count: int) -> pd.Series:
            low = drawn[name] if seed is not None else self._claim(count, None, 0)[1]
            drawn[name] += count
            return self._generate(name, stream_seed, low, count)

        return self._table.fill_in(frame, self._complete(request, stream_seed, first), generate)

    def _claim(self, num_rows: int, seed: int | None, start: int) -> tuple[int, int]:
        """The seed and first row number for a call."""
        check_count("num_rows", num_rows)
        check_count("start", start)
        if seed is not None:
            check_count("seed", seed)
            return int(seed), int(start)
        if start:
            raise ValueError("`start` needs a `seed`: it counts rows of that seed's table.")
        with self._lock:
            # A server that forks its workers must not have them all draw the same rows.
            if self._stream_process != os.getpid():
                self._stream_seed, self._stream_row = int.from_bytes(os.urandom(16), "big"), 0
                self._stream_process = os.getpid()
            first, self._stream_row = self._stream_row, self._stream_row + num_rows
            return self._stream_seed, first

    def _complete(self, request: Request, seed: int, first: int) -> pd.DataFrame:
        def draw(known: Known, rows: Positions, attempt: int) -> dict[str, Floats]:
            def run_block(members: Positions) -> tuple[Any, ...]:
                block_start = first + int(rows[members[0]]) // BLOCK_ROWS * BLOCK_ROWS
                entropy = np.random.SeedSequence(seed, spawn_key=(_NOISE, block_start, attempt))
                random = np.random.default_rng(entropy)
                coins = random.random((len(members), len(self._table.random_nulls)))
                return *self._chain.run(known[members], random), coins

            blocks = np.split(np.arange(len(rows)), np.flatnonzero(np.diff(rows // BLOCK_ROWS)) + 1)
            if len(blocks) == 1:
                results = [run_block(blocks[0])]
            else:
                with ThreadPoolExecutor(self._threads) as pool:
                    results = list(pool.map(run_block, blocks))
            numbers, codes, coins = map(np.concatenate, zip(*results, strict=True))
            nulls = {
                name: (coin < share).astype(float)
                for (name, share), coin in zip(self._table.random_nulls.items(), coins.T, strict=True)
            }
            return self._table.layout.decode(numbers, codes) | nulls

        return self._table.complete(request, draw, ATTEMPTS).whole(request.rows)

    def _generate(self, name: str, seed: int, first: int, count: int) -> pd.Series:
        position, generator = next(pair for pair in enumerate(self._table.generators) if pair[1].column == name)
        entropy = np.random.SeedSequence(seed, spawn_key=(_GENERATED, position))
        values = generator.generate(np.arange(first, first + count, dtype=np.uint64), entropy)
        return pd.Series(values, dtype=values.dtype)

    def _finish(self, plain: pd.DataFrame, request: Request, seed: int, first: int, lead: int) -> pd.DataFrame:
        plain = plain.reset_index(drop=True)
        for generator in self._table.generators:
            name = generator.column
            if name in request.cells:
                plain[name] = request.cells[name].iloc[lead : lead + len(plain)].reset_index(drop=True)
            else:
                plain[name] = self._generate(name, seed, first, len(plain))
        return self._table.restore(plain)


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
