"""Whether a table that is about to be replaced is one that was read, directly or behind a view."""

from __future__ import annotations

import re
from dataclasses import dataclass

from tabddpm_onnx.core.io.files import is_same_file

from ..schema.dataset import Dataset, Place
from .catalogs import server_identity
from .databases import Transaction, server_url, transaction

# For each name, a text that names what it may read. It is empty where the catalog does not tell.
DEFINITIONS = {
    "sqlite": "SELECT name, sql FROM sqlite_master WHERE type = 'view' OR sql LIKE 'CREATE VIRTUAL%'",
    "duckdb": """SELECT view_name, sql FROM duckdb_views() WHERE NOT internal
        UNION ALL SELECT function_name, macro_definition FROM duckdb_functions() WHERE NOT internal""",
    "postgresql": """SELECT relname::text, pg_get_viewdef(oid) FROM pg_class
            WHERE relkind IN ('v', 'm', 'f') AND oid >= 16384  -- the server's own come before
        UNION ALL SELECT proname, pg_get_functiondef(oid) FROM pg_proc WHERE prokind = 'f' AND oid >= 16384
        UNION ALL SELECT relname, concat_ws(' ', relnamespace::regnamespace, inhparent::regclass, inhrelid::regclass)
            FROM pg_class LEFT JOIN pg_inherits ON oid IN (inhparent, inhrelid)
            WHERE relkind IN ('r', 'p') AND pg_table_is_visible(oid)""",
    "mysql": """SELECT table_name, view_definition FROM information_schema.views WHERE table_schema != 'sys'
        UNION ALL SELECT routine_name, routine_definition FROM information_schema.routines
            WHERE routine_type = 'FUNCTION' AND routine_schema != 'sys'
        UNION ALL SELECT table_name, table_schema FROM information_schema.tables WHERE table_schema = database()""",
}


def _plain(text: str) -> str:
    return re.sub("[\"'`]", " ", text.casefold())


def _mentions(text: str, name: str) -> bool:
    return bool(re.search(r"(?<!\w)" + r"\s+".join(map(re.escape, _plain(name).split())) + r"(?!\w)", text))


def _definitions(database: Transaction) -> list[tuple[str, str | None]]:
    import sqlalchemy

    if database.engine in DEFINITIONS:
        return database.run(DEFINITIONS[database.engine]).fetchall()
    return [(name, None) for name in sqlalchemy.inspect(database.connection).get_view_names()]


@dataclass(frozen=True)
class Lineage:
    """It goes by the words of definitions, and so errs towards a refusal."""

    source: Dataset
    names: set[str]  # that were read
    text: str | None  # all the definitions that those lead to, unless one is hidden

    @classmethod
    def of(cls, source: Dataset) -> Lineage:
        names = {name.casefold() for name in ([source.schema.lone_name] if source.schema.lone_name else source.tables)}
        with transaction(source.place, read_only=True) as database:
            definitions = _definitions(database)
        reached, texts = set(names), list[str]()
        while new := [text for name, text in definitions if name.casefold() in reached]:
            if not all(new):
                return cls(source, names, None)
            texts.append(latest := _plain(" ".join(filter(None, new))))
            definitions = [each for each in definitions if each[0].casefold() not in reached]
            reached = {name.casefold() for name, _ in definitions if _mentions(latest, name)}
        return cls(source, names, " ".join(texts))

    def _leads_to(self, name: str) -> bool:
        return self.text is None or _mentions(self.text, name)

    def _may_hold(self, place: Place, database: Transaction, table: str) -> bool:
        """One server has many addresses. Where it does not tell who it is, the database's name decides."""
        source = self.source
        if place.file or source.place.file:
            return bool(place.file and source.place.file and is_same_file(place.file, source.place.file))
        if database.engine != source.schema.engine:
            return False
        if database.engine == "postgresql":
            import sqlalchemy

            query = sqlalchemy.text("SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid = to_regclass(:t)")
            namespace = database.connection.scalar(query, {"t": database.table(table)})
            is_read = table in database.namespaces or self._leads_to(namespace)
            return server_identity(database) == source.server and is_read
        names = {(server_url(each).database or "").casefold() for each in (place, source.place)}
        return len(names) == 1 or not all(names) or self._leads_to(str(server_url(place).database))

    def reads(self, place: Place, database: Transaction, table: str) -> bool:
        """`table` is in the `database` at `place`."""
        return (table.casefold() in self.names or self._leads_to(table)) and self._may_hold(place, database, table)
