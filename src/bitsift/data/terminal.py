"""Escaping of untrusted text for terminal output."""

import re

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def escape_control_characters(text: str) -> str:
    r"""Replace control characters and bidirectional overrides by their escape sequences.

    Parameters
    ----------
    text
        Text that may come from the user's data.

    Returns
    -------
    str
        Text that a terminal displays literally. Tabs and newlines are kept.

    Examples
    --------
    >>> print(escape_control_characters("\x1b[31mred"))
    \x1b[31mred
    """
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match.group())[1:-1], text)
