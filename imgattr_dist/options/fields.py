"""What follows from a declaration of options: the command line's names, and the Python function's signature."""

import ast
import inspect
import sys
from collections.abc import Callable, Iterator
from dataclasses import MISSING, Field, dataclass, fields
from functools import cache, wraps
from itertools import pairwise
from typing import Any, NamedTuple, ParamSpec, TypeVar, dataclass_transform, get_args

from imgattr_dist.errors import InputError, JobError
from imgattr_dist.options.types import PYTHON_ONLY, Flag

Arguments = ParamSpec("Arguments")
Declared = TypeVar("Declared")
Result = TypeVar("Result")


@dataclass_transform(frozen_default=True)
class Options:
    """Each subclass is a frozen dataclass that checks its values.

    A field's docstring is its help, and the class's is the command's.
    """

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True)(cls)

    def __post_init__(self) -> None:
        for name, option in public_options(type(self)).items():
            object.__setattr__(self, name, checked(option.written, option.field.type, getattr(self, name)))


class Option(NamedTuple):
    """`written` is its name on the command line: `--key-pattern`, or for a positional argument `store`."""

    written: str
    flag: Flag
    field: Field
    help: str

    @property
    def required(self) -> bool:
        return self.field.default is MISSING and self.field.default_factory is MISSING


def public_options(declaration: Any) -> dict[str, Option]:
    """Those that the command line and job files have, by their Python names."""
    options = {}
    for field in fields(declaration):
        flag = next(_flags_in(field.type), Flag())
        if flag is PYTHON_ONLY:
            continue
        positional = field.default is MISSING and not field.kw_only
        written = flag.name or (field.name if positional else f"--{field.name.replace('_', '-')}")
        helps = (_docstrings(owner.__module__).get((owner.__name__, field.name)) for owner in declaration.__mro__[:-1])
        options[field.name] = Option(written, flag, field, next(filter(None, helps), ""))
    return options


@cache
def _docstrings(module: str) -> dict[tuple[str, str], str]:
    """By class and field. Python keeps those of fields only in the source."""
    found = {}
    for owner in ast.parse(inspect.getsource(sys.modules[module])).body:
        for statement, following in pairwise(getattr(owner, "body", ())):
            match owner, statement, following:
                case ast.ClassDef(name), ast.AnnAssign(ast.Name(field)), ast.Expr(ast.Constant(str(text))):
                    found[name, field] = text
    return found


def _flags_in(*hints: Any) -> Iterator[Flag]:
    for hint in hints:
        if isinstance(hint, Flag):
            yield hint
        else:
            yield from _flags_in(*get_args(hint))


def checked(name: str, annotation: Any, value: Any, **settings: Any) -> Any:
    """A value as its type wants it, or an `InputError` that starts with `name`. `settings` are pydantic's."""
    from pydantic import TypeAdapter, ValidationError

    try:
        return TypeAdapter(annotation, config={"coerce_numbers_to_str": True}).validate_python(value, **settings)
    except ValidationError as error:
        # The value is left out: in a job file, it may be a secret that does not belong there.
        first = error.errors()[0]
        if isinstance(cause := first.get("ctx", {}).get("error"), InputError):
            raise cause from None
        problem = first["msg"].removeprefix("Input ").removeprefix("Value error, ")
        raise InputError(f"{name} {problem}") from None


def command(
    declaration: Callable[Arguments, Declared],
) -> Callable[[Callable[[Declared], Result]], Callable[Arguments, Result]]:
    """Turn a function of one options object into one that takes each option as an argument.

    >>> @command(GcOptions)
    ... def gc(options: GcOptions) -> Collected: ...
    >>> gc("store", keep=7)
    """
    signature = inspect.signature(declaration)
    public = public_options(declaration)

    def decorate(function: Callable[[Declared], Result]) -> Callable[Arguments, Result]:
        @wraps(function)
        def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            try:
                return function(declaration(*args, **kwargs))
            except MemoryError:
                raise JobError("this input needs more memory than there is: give the job more, or less input") from None

        # For `help`, which would otherwise show each type's checks in full.
        plain = [parameter.replace(annotation=parameter.empty) for parameter in signature.parameters.values()]
        call.__signature__ = inspect.Signature(plain)  # type: ignore[attr-defined]
        helps = [f"{name}: {option.help}" for name, option in public.items() if option.help]
        call.__doc__ = "\n".join([inspect.getdoc(function) or "", "", *helps])
        return call

    return decorate
