"""NetCDF files, of which the variables along the time dimension are read."""

import warnings
from collections import Counter
from collections.abc import Mapping

import numpy as np
import polars as pl
lazy from xarray import Dataset, Variable

from bitsift.data.errors import InputError
from bitsift.data.formatting import format_count, format_list, quote_value
from bitsift.readers.core import limits
from bitsift.readers.core.cells import RawTable
from bitsift.readers.core.source import Source, build_corruption_error

#: A variable with at most this many values per time, such as depths, gets one column for each.
_MAX_LEVELS = 50


def read_netcdf(source: Source, *, keep_flags: bool) -> RawTable:
    """Read the time series of a NetCDF file, with fill values and scale factors applied."""
    try:
        with warnings.catch_warnings(action="ignore"):
            import netCDF4  # noqa: F401
            import xarray
    except ImportError:
        raise InputError(
            f"{source.name} is a NetCDF file. To read it, install the extra 'netcdf': "
            'run pip install ".[netcdf]" in a checkout of bitsift.'
        ) from None
    content = source.read_bytes()
    try:
        with (
            warnings.catch_warnings(action="ignore", category=xarray.SerializationWarning),
            xarray.open_dataset(content, engine="netcdf4", decode_timedelta=False) as dataset,
        ):
            return _extract_series(dataset, source.name, keep_flags)
    except InputError:
        raise
    except (OSError, RuntimeError, ValueError, OverflowError) as error:
        raise build_corruption_error(source.name, error) from None


def _extract_series(dataset: Dataset, source: str, keep_flags: bool) -> RawTable:
    dimension, time_names = _find_time_dimension(dataset, source)
    n_rows = dataset.sizes[dimension]
    variables = {name: item for name, item in dataset.variables.items() if dimension in item.dims}
    flags = [name for name in variables if not keep_flags and _is_flag(name, variables[name].attrs)]
    grids = [name for name, item in variables.items() if item.size > _MAX_LEVELS * n_rows]
    bounds = [name for name in variables if name.endswith(("_bnds", "_bounds"))]
    excluded = {*flags, *grids, *bounds, *time_names[1:]}
    names = sorted(variables, key=lambda name: name not in time_names[:1])
    names = [name for name in names if name not in excluded]
    if grids and len(names) < 2:
        raise InputError(
            f"{source} contains only gridded variables, such as {quote_value(grids[0])}. "
            "Select a location or compute a spatial mean first, for example with xarray."
        )
    n_columns = sum(variables[name].size // max(n_rows, 1) for name in names)
    limits.check_shape(source, n_rows, n_columns)
    columns = [column for name in names for column in _to_columns(name, variables[name], dimension)]
    notes = [
        f"Left out {format_count(len(dropped), noun)}: {format_list(dropped, 3)}{override}."
        for dropped, noun, override in (
            (flags, "quality flag", " (--keep-all)"),
            (grids, "gridded variable", ""),
        )
        if dropped
    ]
    attributes = {name: variables[name].attrs for name in names}
    units = {name: str(attrs["units"]) for name, attrs in attributes.items() if "units" in attrs}
    return RawTable(pl.DataFrame(columns), source, notes, units=units)


def _find_time_dimension(dataset: Dataset, source: str) -> tuple[str, list[str]]:
    """Return the row dimension, and the one-dimensional datetime variables by priority."""
    variables = dict(dataset.variables)
    time_names = [
        name for name, item in variables.items() if item.dtype.kind == "M" and item.ndim == 1
    ]
    time_names.sort(key=lambda name: (name not in dataset.dims, name != "time"))
    dimension_counts = Counter(dimension for item in variables.values() for dimension in item.dims)
    if not dimension_counts:
        raise InputError(f"{source} contains no series. Use a file with a time dimension.")
    if time_names:
        return variables[time_names[0]].dims[0], time_names
    return "time" if "time" in dimension_counts else dimension_counts.most_common(1)[0][0], []


def _is_flag(name: str, attributes: Mapping[str, object]) -> bool:
    """Return whether a variable is a quality-control flag."""
    has_flag_name = name.lower().startswith("qc_") or name.lower().endswith(("_qc", "_flag"))
    return has_flag_name or str(attributes.get("standard_name", "")).endswith("_flag")


def _to_columns(name: str, variable: Variable, dimension: str) -> list[pl.Series]:
    """Convert a variable to one column per level. Datetimes are rounded to milliseconds."""
    values = variable.transpose(dimension, ...).to_numpy()
    if values.dtype.kind == "M":
        values = (values + np.timedelta64(500, "us")).astype("datetime64[ms]")
    elif values.dtype.kind == "S":
        values = np.char.decode(values, errors="replace")
    elif values.dtype.kind == "O":
        values = values.astype(str)
    levels = values.reshape(len(values), -1).T if len(values) else [values.ravel()]
    return [
        pl.Series(name if len(levels) == 1 else f"{name}[{index}]", level, nan_to_null=True)
        for index, level in enumerate(levels)
    ]
