"""Nested levels of themes: their selection and fitting, and document assignment."""
