"""Conversion of a non-fatal error to an inference note."""

from bitsift.data.errors import NO_VALUE, Argument, InputError


def format_as_note(error: InputError) -> str:
    """Format `error` as an inference note, which names options by their command-line flags.

    Parameters
    ----------
    error
        An error that is reported in the result instead of raised.

    Returns
    -------
    str
        The message, with each `Argument` formatted as a flag.

    Examples
    --------
    >>> format_as_note(InputError(t"Give {Argument('date_order', 'dmy')}."))
    'Give --date-order dmy.'
    """
    return error.format_message(_format_flag)


def _format_flag(argument: Argument) -> str:
    flag = "--" + argument.name.replace("_", "-")
    return flag if argument.value is NO_VALUE else f"{flag} {argument.value}"
