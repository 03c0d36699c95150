"""The production sampler."""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from ._dask import lazy_frame, lazy_tables
from ._families import Families, Stream
from ._flat import FlatRows
from ._rows import RowSource
from .core.arguments import as_count
from .core.columns.cells import Request
from .core.columns.column import as_series
from .core.drawing.batches import BLOCK_ROWS, in_order
from .core.drawing.chain import Chain, DeviceError, is_out_of_memory, open_session
from .core.drawing.completion import PILOT_ROWS, Unreachable
from .core.drawing.described import DescribedPipeline
from .core.drawing.imputation import fill_in
from .core.drawing.pipeline import join
from .core.drawing.requests import as_conditions, check_conditions, check_keys, for_imputation
from .core.families.keys import Tables
from .core.formats.envelope import DESCRIPTION_KEY, VERSION_KEY, from_json, upgraded, verify
from .core.values.generators import check_stock
from .core.values.mending import Mender

CHUNK_ROWS = 32 * BLOCK_ROWS  # decoded at a time, which bounds the working memory


class Sampler:
    """Draws rows from a file written by a synthesizer's `export_onnx`.

    One sampler may be shared between threads, and pickled to other processes.

    Args:
        path: The `.onnx` file.
        device: "cpu", or "cuda" with `tabddpm-onnx[gpu]`, which is an error where CUDA cannot work. A speed export
            runs partly on the CPU even then, and warns of it.
        threads: How many cores one call may use; all by default. It does not change the rows.
    """

    def __init__(
        self, path: str | os.PathLike[str], *, device: Literal["cpu", "cuda"] = "cpu", threads: int | None = None
    ) -> None:
        if device not in ("cpu", "cuda"):
            raise ValueError(f"`device` must be 'cpu' or 'cuda', not {device!r}.")
        if threads is not None:
            threads = as_count("threads", threads, 1)
        self.__setstate__({"path": str(path), "content": Path(path).read_bytes(), "device": device, "threads": threads})

    def __getstate__(self) -> dict[str, Any]:
        return self._source

    def __setstate__(self, source: dict[str, Any]) -> None:
        self._source = source
        with self._naming_the_file("open"):
            verify(source["content"])
            session = open_session(source["content"], source["device"])
            properties = session.get_modelmeta().custom_metadata_map
            self._version = int(properties[VERSION_KEY])
            self._description = upgraded(from_json(properties[DESCRIPTION_KEY]), self._version)
            self._families: Families | None = None
            self._table: DescribedPipeline | FlatRows
            self._stocks: dict[str, int | None]
            if "flat" in self._description.get("families", ()):
                self._table = FlatRows(session, self._description["families"], source["device"])
                self._stocks = {"": None}  # whichever columns are given, its rows have a place in a stream
            elif "families" in self._description:
                self._families = Families(session, self._description["families"], source["device"])
            else:
                self._chain = Chain(session, self._description["chain"], source["device"])
                self._table = DescribedPipeline(self._description["table"])
                self._stocks = {each.column: each.stock for each in self._table.generators if each.unique}
                if mender := self._mender():  # its rows need their place in a stream too
                    self._stocks = dict.fromkeys([*mender.tagged, *mender.needs.serials]) | self._stocks
            self._about = dict(self._description["about"])
        if source["device"] == "cuda" and self._about.get("optimize") == "speed":
            warnings.warn(
                f"{source['path']} is a speed export: on 'cuda' it runs partly on the CPU, for which its int8 layers "
                "are made. Use device='cpu', or the default export.",
                stacklevel=3,
            )
        self._threads = source["threads"] or _usable_cores()
        self._lock = threading.Lock()
        self._stream_seed, self._stream_row, self._stream_process = 0, 0, 0
        self._family_streams: dict[int, Stream] = {}  # by process, since a server may fork its workers

    def info(self) -> dict[str, Any]:
        """What the file holds: its versions, recipe, steps, columns with their dtypes, constraints and rules."""
        if self._families:
            return {"format_version": self._version, **self._about, **self._families.info()}
        if isinstance(table := self._table, FlatRows):
            return {"format_version": self._version, **self._about, **table.info()}
        return {
            "format_version": self._version,
            **self._about,
            "steps": self._chain.steps,
            "columns": {column.header: column.dtype["name"] for column in table.columns.values()},
            "constraints": [constraint.name for constraint in table.constraints + table.checks],
            "rules": [each["rule"] for each in table.rulebook.describe()],
        }

    def sample(
        self,
        num_rows: int,
        *,
        seed: int | None = None,
        start: int = 0,
        conditions: Mapping[Hashable, Any] | None = None,
    ) -> Any:
        """Rows `start` to `start + num_rows` of the endless table that `seed` stands for.

        Without a seed, each call continues this sampler's own random stream. `conditions`
        gives columns a value, None for a null, a `pd.Interval` or a set of choices.

        Of related tables and sequences, the numbers count roots, which are rows without a parent, such as customers.
        Each comes with all its descendants, and the result is `{table name: frame}`. A condition names TABLE.COLUMN.
        """
        if self._families:
            seed, parts = self._family_parts(num_rows, seed, start, conditions, CHUNK_ROWS)
            return self._families.whole(seed, list(parts), with_shared=True)
        chunks = list(self.stream(num_rows, seed=seed, start=start, conditions=conditions))
        if len(chunks) == 1:
            return chunks[0]
        rows = join(self._table.columns.values(), chunks)
        rows.index = pd.RangeIndex(num_rows)
        return rows

    def stream(
        self,
        num_rows: int,
        *,
        seed: int | None = None,
        start: int = 0,
        conditions: Mapping[Hashable, Any] | None = None,
        chunk_rows: int = CHUNK_ROWS,
    ) -> Iterator[Any]:
        """The rows of `sample`, in frames of at most `chunk_rows`, so that memory does not grow with their number.

        Of related tables, each chunk has that many roots at most. Only the first has the tables that all share.
        """
        chunk_rows = as_count("chunk_rows", chunk_rows, 1)
        if families := self._families:
            own_seed, parts = self._family_parts(num_rows, seed, start, conditions, chunk_rows)
            groups = ([part] for part in parts) if num_rows else iter([[]])
            return (families.whole(own_seed, group, with_shared=not turn) for turn, group in enumerate(groups))
        num_rows, start = as_count("num_rows", num_rows), as_count("start", start)
        one_row = self._checked(num_rows, seed, start, conditions)
        starts = range(start, start + max(num_rows, 1), chunk_rows)

        def chunk(first: int) -> tuple[int, pd.DataFrame]:
            count = min(chunk_rows, start + num_rows - first)
            # Each chunk claims its own rows, so that an abandoned stream leaves the other keys.
            stream_seed, low = self._claim(count, seed, 0 if seed is None else first, conditions or ())
            high = low + count
            if isinstance(self._table, FlatRows):
                with self._naming_the_file("sample"):
                    return low, self._table.rows(stream_seed, range(low, high), conditions or {})
            # A seeded row must not depend on its neighbours in the call, so whole blocks are drawn.
            lead, tail = (0, 0) if seed is None else (low % BLOCK_ROWS, -high % BLOCK_ROWS)
            request = one_row.take(np.zeros(max(1, lead + high - low + tail), np.int64))
            with self._naming_the_file("sample"):
                rows = self._rows(stream_seed, low - lead, max(1, self._threads // len(starts)))
                return low, rows.finished(request, range(lead, lead + high - low))

        # Whole chunks run side by side, so that decoding and the reader's work overlap with the network.
        return self._mended(in_order(chunk, starts, self._threads), start, conditions or ())

    def to_dask(
        self,
        num_rows: int,
        *,
        seed: int,
        conditions: Mapping[Hashable, Any] | None = None,
        partition_rows: int = 32 * CHUNK_ROWS,
    ) -> Any:
        """The rows of `sample` as a lazy Dask DataFrame, each partition a range of them.

        Of related tables there is one for each name. Compute them together, or each draws the families again.
        """
        num_rows = as_count("num_rows", num_rows)
        seed = as_count("seed", seed)
        partition_rows = as_count("partition_rows", partition_rows, 1)
        self._refuse_a_late_start(partition_rows if num_rows > partition_rows else 0)
        if self._families:
            self._family_parts(num_rows, seed, 0, conditions, CHUNK_ROWS)
            part = partial(self._family_partition, seed, num_rows, conditions or {})
            columns, shared = self._families.shown_columns(), self._families.shared_names()
            return lazy_tables(part, columns, shared, num_rows, partition_rows)
        self._checked(num_rows, seed, 0, conditions)
        sample = partial(self.sample, seed=seed, conditions=conditions)
        return lazy_frame(sample, list(self._table.columns.values()), num_rows, partition_rows)

    def sample_remaining_columns(
        self, known_columns: pd.DataFrame, *, seed: int | None = None, start: int = 0
    ) -> pd.DataFrame:
        """One whole row for each row of `known_columns`, with its index. A null there asks for a null.

        Keys are those of the seed's rows from `start` on.
        """
        self._refuse_families("sample_remaining_columns")
        request = self._request(known_columns)
        if not request.rows:
            return self.sample(0)
        own_seed, first = self._claim(request.rows, seed, start, known_columns.columns)
        with self._naming_the_file("sample"):
            if isinstance(self._table, FlatRows):
                rows = self._table.completed(own_seed, first, known_columns)
            else:
                rows = self._rows(own_seed, first, self._threads).finished(request, range(request.rows))
            [frame] = self._mended([(first, rows)], start, known_columns)
        return frame.set_axis(known_columns.index)

    def impute(self, frame: pd.DataFrame, *, seed: int | None = None) -> pd.DataFrame:
        """A copy of `frame` with a value drawn for each null, given the rest of its row."""
        self._refuse_families("impute")
        if isinstance(self._table, FlatRows):
            return self._table.imputed(*self._claim(len(frame), seed, 0, self._table.columns), frame)
        request = for_imputation(self._table, frame)
        if not request.rows:
            return frame.copy()
        rows = self._rows(*self._claim(request.rows, seed, 0, self._table.columns), self._threads)
        drawn = dict.fromkeys(self._table.columns, 0)

        def generate(name: str, count: int) -> pd.Series:
            claimed = self._claim(count, seed, 0 if seed is None else drawn[name], self._table.columns.keys() - {name})
            drawn[name] += count
            with self._naming_the_file("impute with"):
                return as_series(self._rows(*claimed, 1).generate(name, range(count)))

        with self._naming_the_file("impute with"):
            plain = rows.plain(request)
        return fill_in(frame, self._table, plain, generate, self._table.requirements)

    def _mender(self) -> Mender | None:
        return Mender(needs, self._table.columns, local=()) if (needs := self._table.requirements) else None

    def _refuse_a_late_start(self, start: int) -> None:
        menders = self._families.menders().values() if self._families else filter(None, [self._mender()])
        if start and (names := [name for mender in menders for name in mender.remembered]):
            raise ValueError(
                f"In {self._source['path']}, the key {names[0]!r} depends on all earlier rows. So they must be drawn "
                "in one call or one partition, with no `start`."
            )

    def _mended(
        self, chunks: Iterable[tuple[int, pd.DataFrame]], start: int, given: Iterable[Hashable]
    ) -> Iterator[pd.DataFrame]:
        """Each chunk comes with its first row's number."""
        self._refuse_a_late_start(start)
        mender, names = self._mender(), set(map(str, given))

        def mend(first: int, rows: pd.DataFrame) -> pd.DataFrame:
            if len(mended := mender.mend(rows, first, names) if mender else rows) < len(rows):
                raise ValueError(f"{self._source['path']} has too few different values for its unique keys.")
            return mended

        return (mend(*each) for each in chunks)

    def _refuse_families(self, what: str) -> None:
        if self._families:
            raise ValueError(
                f"{self._source['path']} holds related tables or sequences, and `{what}` is for one table."
            )

    def _family_parts(
        self, roots: int, seed: int | None, start: int, conditions: Mapping[Hashable, Any] | None, chunk: int
    ) -> tuple[int, Iterator[Tables]]:
        """The seed that is used, and the parts, which are drawn as they are read."""
        families, roots, start = self._families, as_count("num_rows", roots), as_count("start", start)
        assert families
        if start and seed is None:
            raise ValueError("`start` needs a `seed`: it counts roots of that seed's tables.")
        self._refuse_a_late_start(start)
        stream = self._family_streams.setdefault(os.getpid(), Stream(_random_seed())) if seed is None else None
        own_seed = stream.seed if stream else as_count("seed", seed)
        with self._naming_the_file("sample"):
            families.check(roots, start, stream)
        requests = families.requests(conditions or {})

        def parts() -> Iterator[Tables]:
            with self._naming_the_file("sample"):
                wanted = range(start, start + roots)
                yield from families.parts(own_seed, wanted, wanted.stop, chunk, self._threads, stream, requests)

        return own_seed, parts()

    def _family_partition(
        self, seed: int, end: int, conditions: Mapping[Hashable, Any], roots: range
    ) -> dict[str, pd.DataFrame]:
        assert self._families
        with self._naming_the_file("sample"):
            requests = self._families.requests(conditions)
            parts = list(self._families.parts(seed, roots, end, CHUNK_ROWS, self._threads, None, requests))
            return self._families.whole(seed, parts, with_shared=not roots.start)

    def _request(self, known: pd.DataFrame) -> Request:
        """Checked. That of a flat table is made anew with its entities."""
        if isinstance(self._table, FlatRows):
            self._table.check(known)
            return Request(len(known))
        request = check_conditions(self._table, known, enforce_bounds=self._table.enforce_bounds)
        check_keys(self._table, known)
        return request

    def _checked(
        self, num_rows: int, seed: int | None, start: int, conditions: Mapping[Hashable, Any] | None
    ) -> Request:
        """The conditions as one row. Whatever can be refused is refused here, before any row is drawn."""
        request = Request(1)
        if conditions:
            # A second row shows that a key would repeat.
            request = self._request(as_conditions(conditions, 1 + (num_rows > 1))).take(np.zeros(1, np.int64))
        self._claim(num_rows, seed, start, conditions or (), spend=False)
        return request

    def _claim(
        self, num_rows: int, seed: int | None, start: int, given: Collection[Hashable], *, spend: bool = True
    ) -> tuple[int, int]:
        """The seed and first row number for a call, which needs keys for all but the `given` columns."""
        start, names = as_count("start", start), set(map(str, given))
        if start and seed is None:
            raise ValueError("`start` needs a `seed`: it counts rows of that seed's table.")
        keys = {column: stock for column, stock in self._stocks.items() if column not in names}
        continues = seed is None and bool(keys)  # without keys, the rows need no place in the sampler's stream
        with self._lock:
            # A server that forks its workers must not have them all draw the same rows.
            if self._stream_process != os.getpid():
                self._stream_seed, self._stream_row, self._stream_process = _random_seed(), 0, os.getpid()
            if continues:
                seed, start = self._stream_seed, self._stream_row
            with self._naming_the_file("sample"):
                if isinstance(self._table, FlatRows):
                    self._table.check_stocks(start + num_rows, names)
                for column, stock in keys.items():
                    if stock is not None:
                        check_stock(column, stock, start, num_rows)
            if continues and spend:
                self._stream_row += num_rows
        return _random_seed() if seed is None else as_count("seed", seed), start

    @contextmanager
    def _naming_the_file(self, doing: str) -> Iterator[None]:
        try:
            yield
        except DeviceError:
            raise
        except Exception as error:
            if self._source["device"] == "cuda" and is_out_of_memory(error):
                cause = "the GPU is out of memory. Free some, or use fewer `threads` or device='cpu'"
                raise DeviceError(f"Cannot {doing} {self._source['path']}: {cause}.") from error
            # onnxruntime's errors share no base class, and a bad description can fail in any way.
            is_ours = type(error) in (ValueError, Unreachable) or isinstance(error, ImportError)
            cause = str(error).rstrip(".") if is_ours else f"it is malformed ({error!r:.200})"
            kind = ImportError if isinstance(error, ImportError) else ValueError
            raise kind(f"Cannot {doing} {self._source['path']}: {cause}.") from error

    def _rows(self, seed: int, first: int, threads: int) -> RowSource:
        assert isinstance(self._table, DescribedPipeline)
        return RowSource(self._chain, self._table, seed, first, threads, lambda: self._pilot)

    @cached_property
    def _pilot(self) -> pd.DataFrame:
        """The same for every call, so that a seed's rows do not depend on how they are split."""
        return self._rows(0, 0, self._threads).plain(Request(PILOT_ROWS))


def _random_seed() -> int:
    return int.from_bytes(os.urandom(16), "big")


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
