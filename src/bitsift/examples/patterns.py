"""The example sentence of Alianna Maren's post on the cluster variation method."""

from dataclasses import replace

from bitsift.data.sequences import Sequences, coerce_sequences

SENTENCE = "Please like me on Facebook thank you"


def make_example_sequences() -> Sequences:
    """Build the input of ``bitsift patterns --example``.

    Returns
    -------
    Sequences
        One text, with 15 consonants and 15 vowels.
    """
    return replace(coerce_sequences(SENTENCE), source=f"“{SENTENCE}”")
