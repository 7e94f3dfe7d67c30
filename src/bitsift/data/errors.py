"""`InputError`, and the parameter checks that all analyses share."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from numbers import Integral
from string.templatelib import Interpolation, Template, convert

#: The text of an error. In a template string, an `Argument` names a Python parameter.
type Message = str | Template

NO_VALUE = sentinel("NO_VALUE")


@dataclass(frozen=True)
class Argument:
    """A reference in an error message to a Python parameter and, optionally, its value.

    Attributes
    ----------
    name
        The name of the parameter.
    value
        Its value, or `NO_VALUE` to mention only the name.

    Examples
    --------
    >>> print(Argument("max_lag"), Argument("max_lag", 5))
    `max_lag` max_lag=5
    """

    name: str
    value: object = NO_VALUE

    def __str__(self) -> str:
        return f"`{self.name}`" if self.value is NO_VALUE else f"{self.name}={self.value!r}"


class InputError(ValueError):
    """Invalid input. The message gives the location, the cause and the remedy.

    Parameters
    ----------
    message
        A string, or a template string. A template may interpolate `Argument` objects, which the
        CLI shows as flags, and other templates or errors.

    Examples
    --------
    >>> error = InputError(t"{Argument('k', 1200)} exceeds the row count, {1000:,}.")
    >>> print(error, error.parameters)
    k=1200 exceeds the row count, 1,000. ('k',)
    """

    def __init__(self, message: Message) -> None:
        self._parts = tuple(_flatten_message(message))
        super().__init__(self.format_message(str))

    @property
    def parameters(self) -> tuple[str, ...]:
        """The names of the Python parameters that the message refers to."""
        return tuple(part.name for part in self._parts if isinstance(part, Argument))

    def format_message(self, format_argument: Callable[[Argument], str]) -> str:
        """Format the message for another interface, such as the command line.

        Parameters
        ----------
        format_argument
            Formats each `Argument` in the message.

        Returns
        -------
        str
        """
        return "".join(
            part if isinstance(part, str) else format_argument(part) for part in self._parts
        )

    def rename_parameters(self, **new_names: str) -> InputError:
        """Translate the error for a caller whose own parameters have other names.

        Parameters
        ----------
        **new_names
            The new name of each parameter, keyed by its current name.

        Returns
        -------
        InputError
            A new error with the same text and values.

        Examples
        --------
        >>> print(InputError(t"{Argument('k', 0)} is invalid.").rename_parameters(k="n_clusters"))
        n_clusters=0 is invalid.
        """
        parts = (
            Interpolation(replace(part, name=new_names.get(part.name, part.name)))
            if isinstance(part, Argument)
            else part
            for part in self._parts
        )
        return InputError(Template(*parts))


def _flatten_message(message: Message) -> Iterator[str | Argument]:
    """Format every interpolation except the `Argument` objects, which are yielded unchanged."""
    for part in message if isinstance(message, Template) else [message]:
        match part:
            case Interpolation(Argument() as argument):
                yield argument
            case Interpolation(Template() as template):
                yield from _flatten_message(template)
            case Interpolation(InputError() as error):
                yield from error._parts
            case Interpolation(value, _, conversion, format_spec):
                yield format(convert(value, conversion), format_spec)
            case _:
                yield str(part)


def check_count(name: str, value: object, *, minimum: int = 1, maximum: int | None = None) -> int:
    """Validate an integer parameter.

    Parameters
    ----------
    name
        The name of the Python parameter.
    value
        Its value.
    minimum, maximum
        The inclusive bounds.

    Returns
    -------
    int
        `value` as a Python integer.
    """
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(
            t"{Argument(name)} must be an integer of at least {minimum}, got {value!r}."
        )
    if maximum is not None and int(value) > maximum:
        raise InputError(t"{Argument(name)} must be at most {maximum:,}, got {int(value):,}.")
    return int(value)


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Validate a string parameter.

    Parameters
    ----------
    name
        The name of the Python parameter.
    value
        Its value.
    choices
        The valid values.
    """
    if not isinstance(value, str) or value not in choices:
        raise InputError(t"{Argument(name)} must be one of {', '.join(choices)}, got {value!r}.")
