"""Queries that are compiled once, for the paths that every run, step of a job and idle process takes.

Django spends far longer building a query than the database spends running it, and PostgreSQL spends most of its own
time planning. A prepared query is still written as a queryset, so it uses the same `visible_to` filters as any other.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import lru_cache, wraps
from typing import Any, NamedTuple, ParamSpec, TypeVar

from django.core.exceptions import EmptyResultSet
from django.db import DEFAULT_DB_ALIAS, connections, models
from django.db.models.query import FlatValuesListIterable, ModelIterable, ValuesListIterable, get_related_populators
from django.db.transaction import TransactionManagementError

P = ParamSpec("P")
Row = TypeVar("Row")
Model = TypeVar("Model", bound=models.Model)

_MAX_VARIANTS = 32  # Of one query. Each length of a list makes another.
_MAX_BOUND = 1000  # PostgreSQL limits a statement's parameters, and the plan for a longer list is rarely reused.


def prepared(build: Callable[P, models.QuerySet[Any, Row]]) -> Callable[P, list[Row]]:
    """Turn a function that returns a queryset into one that returns its rows.

    `build` is called once, with placeholders for its arguments, so everything that varies must be an argument: also
    the current time. An argument is a number, a text, a time, a list of ids or a user, and may only be compared with a
    column. But `build` may read a user's `is_admin`, and test whether an argument is None: each case is compiled apart.

    The queryset yields models or `values_list` rows, and prefetches nothing.
    """
    untyped: Any = build

    @lru_cache(_MAX_VARIANTS)
    def compiled(shapes: tuple[_Shape | None, ...]) -> _Compiled:
        return _Compiled(untyped(*(shape and _Placeholder(position, shape) for position, shape in enumerate(shapes))))

    @wraps(build)
    def rows(*arguments: P.args, **keywords: P.kwargs) -> list[Row]:
        assert not keywords
        with suppress(EmptyResultSet):
            return compiled(tuple(map(_shape_of, arguments))).run(arguments)
        return []

    return rows


def only(model: type[Model], rows: list[Model]) -> Model:
    """Like `get`, for the rows of a prepared query that cannot find two."""
    if not rows:
        raise model.DoesNotExist(f"{model.__name__} matching query does not exist.")  # type: ignore[attr-defined]
    return rows[0]


def update(model: type[models.Model], ids: Sequence[int], **values: Any) -> None:
    """Like `filter(id__in=ids).update(**values)`, for values that are not expressions."""
    if ids:
        columns = _by_column(model, values)
        changes, places = ", ".join(f"{column} = %s" for column in columns), ", ".join(["%s"] * len(ids))
        _change(f'UPDATE "{model._meta.db_table}" SET {changes} WHERE "id" IN ({places})', [*columns.values(), *ids])


def increase(model: type[models.Model], key: Mapping[str, Any], **amounts: int) -> bool:
    """Add these amounts to the row whose fields equal `key`. Returns False if there is no such row."""
    added, where = _by_column(model, amounts), _by_column(model, key)
    changes = ", ".join(f"{column} = {column} + %s" for column in added)
    condition = " AND ".join(f"{column} = %s" for column in where)
    return _change(
        f'UPDATE "{model._meta.db_table}" SET {changes} WHERE {condition}', [*added.values(), *where.values()]
    )


def save(row: models.Model, *fields: str) -> None:
    """Like `row.save(update_fields=fields)`, for a row that the caller has locked or just created."""
    update(type(row), [row.pk], **{name: getattr(row, name) for name in fields})


def delete(row: models.Model) -> None:
    """Like `row.delete()`, for a model to which no other refers."""
    assert not row._meta.related_objects
    _change(f'DELETE FROM "{row._meta.db_table}" WHERE "id" = %s', [row.pk])


def set_prefetched(row: Any, relation: str, related: list[Any]) -> None:
    """Make `row.<relation>.all()` return these rows, as `prefetch_related` would."""
    manager = getattr(row, relation)
    for each in related:
        manager.field.set_cached_value(each, row)
    found = manager.get_queryset()
    found._result_cache, found._prefetch_done = related, True
    vars(row).setdefault("_prefetched_objects_cache", {})[relation] = found


class _Shape(NamedTuple):
    """All that a query's SQL may depend on, of an argument that is not None."""

    length: int | None  # Of a list.
    is_admin: bool | None  # Of a user.


def _shape_of(argument: object) -> _Shape | None:
    if argument is None:
        return None
    return _Shape(len(argument) if isinstance(argument, list) else None, getattr(argument, "is_admin", None))


class _Placeholder(models.Expression):
    """Stands for one argument while a query is built."""

    def __init__(self, position: int, shape: _Shape) -> None:
        super().__init__()
        self.position, self.length, self.is_admin = position, shape.length, shape.is_admin

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        if self.length is None:
            return "%s", [_Slot(self.position, None)]
        if not self.length:
            raise EmptyResultSet
        return f"({', '.join(['%s'] * self.length)})", [_Slot(self.position, item) for item in range(self.length)]


class _Slot:
    """A parameter of the SQL that comes from an argument, or from one item of it."""

    def __init__(self, position: int, item: int | None) -> None:
        self._position, self._item = position, item

    def value(self, arguments: Sequence[Any]) -> Any:
        value = arguments[self._position] if self._item is None else arguments[self._position][self._item]
        if isinstance(value, datetime):
            return connections[DEFAULT_DB_ALIAS].ops.adapt_datetimefield_value(value)
        return value.pk if isinstance(value, models.Model) else value


class _Compiled:
    """A queryset's SQL, and what Django needs to turn its rows into objects. Threads share it, so it never changes."""

    def __init__(self, queryset: Any) -> None:
        self._kind, self._model = queryset._iterable_class, queryset.model
        assert self._kind in (ModelIterable, ValuesListIterable, FlatValuesListIterable)
        assert not queryset._prefetch_related_lookups
        self._locks = queryset.query.select_for_update
        self._compiler = compiler = queryset.query.get_compiler(DEFAULT_DB_ALIAS)
        self._sql, self._parameters = compiler.as_sql()
        self._converters = compiler.get_converters([column for column, *_ in compiler.select])
        if self._kind is ModelIterable:
            assert not compiler.annotation_col_map
            self._names = [compiler.select[n][0].target.attname for n in compiler.klass_info["select_fields"]]
            self._related = get_related_populators(compiler.klass_info, compiler.select, DEFAULT_DB_ALIAS)  # type: ignore[call-arg]  # The stubs are Django 6's.

    def run(self, arguments: Sequence[Any]) -> list[Any]:
        if self._locks and not connections[DEFAULT_DB_ALIAS].in_atomic_block:
            raise TransactionManagementError("A row can be locked only in a transaction.")
        parameters = [each.value(arguments) if isinstance(each, _Slot) else each for each in self._parameters]
        with _executed(self._sql, parameters) as cursor:
            rows = cursor.fetchall()
        rows = self._compiler.apply_converters(rows, self._converters) if self._converters else rows
        if self._kind is ModelIterable:
            return [self._instance(row) for row in rows]
        if self._kind is FlatValuesListIterable:
            return [row[0] for row in rows]
        return [tuple(row[: self._compiler.col_count]) for row in rows]

    def _instance(self, row: Sequence[Any]) -> models.Model:
        instance: models.Model = self._model.from_db(DEFAULT_DB_ALIAS, self._names, row[: len(self._names)])
        for related in self._related:
            related.populate(row, instance)
        return instance


def _by_column(model: type[models.Model], values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values as the database takes them, by their columns' quoted names."""
    connection = connections[DEFAULT_DB_ALIAS]
    fields: dict[str, Any] = {name: model._meta.get_field(name) for name in values}
    return {f'"{field.column}"': field.get_db_prep_save(values[name], connection) for name, field in fields.items()}


def _change(sql: str, parameters: list[Any]) -> bool:
    with _executed(sql, parameters) as cursor:
        return bool(cursor.rowcount)


@contextmanager
def _executed(sql: str, parameters: list[Any]) -> Iterator[Any]:
    connection = connections[DEFAULT_DB_ALIAS]
    with connection.cursor() as cursor, connection.wrap_database_errors:
        if connection.vendor == "postgresql" and len(parameters) <= _MAX_BOUND:
            # Django's usual cursor writes the values into the SQL, so that PostgreSQL could never reuse a plan.
            cursor.cursor = connection.Database.Cursor(connection.connection)  # type: ignore[attr-defined]
        cursor.execute(sql, parameters)
        yield cursor.cursor
