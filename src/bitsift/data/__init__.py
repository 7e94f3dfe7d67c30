"""The types that every layer shares: input containers, `InputError` and the result base class."""
