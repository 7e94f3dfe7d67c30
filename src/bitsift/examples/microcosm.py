"""A simulated microcosm experiment, for ``bitsift drivers --example``."""

import numpy as np
import polars as pl

from bitsift.data.table import Table

#: The design of the experiment: the `group`, `inputs` and `onset` of `find_drivers`.
GROUP_COLUMN, INPUT_COLUMNS, ONSET_DATE = "tank", ("dose",), "2024-05-01"

_DOSES = (0, 0, 0, 1, 1, 10, 10, 10, 100, 100)
_DAYS = np.arange(-20, 80)
_BURN_IN_DAYS = 30


def simulate_microcosm() -> Table:
    """Simulate ten tanks for 100 days. An insecticide is added on day 0.

    Nitrate increases algae at lag 1, algae increase rotifers at lag 2, and rotifers decrease algae
    at lag 1. Bacteria peak at an intermediate temperature, which has a 14-day season. The dose
    decreases rotifers, and thereby increases algae. Turbidity is independent of the others.

    Returns
    -------
    Table
        One row per tank and day.
    """
    rng = np.random.default_rng(0)
    days = np.arange(_DAYS[0] - _BURN_IN_DAYS, _DAYS[-1] + 1)
    tanks = []
    for tank, dose in enumerate(_DOSES):
        states = rng.normal(size=(len(days), 6)) * [1, 0.3, 0.2, 0.15, 0.2, 0.3]
        temperature_anomaly, nitrate, algae, rotifers, bacteria, turbidity = states.T
        mortality = 0.11 * np.log1p(dose) * (days >= 0) * np.exp(-days / 60)
        for t in range(2, len(days)):
            temperature_anomaly[t] += 0.4 * temperature_anomaly[t - 1]
            nitrate[t] += 0.6 * nitrate[t - 1]
            algae[t] += 0.7 * algae[t - 1] + 0.25 * nitrate[t - 1] - 0.45 * rotifers[t - 1]
            rotifers[t] += 0.6 * rotifers[t - 1] + 0.25 * np.tanh(2 * algae[t - 2]) - mortality[t]
            bacteria[t] += 0.5 * bacteria[t - 1] + 0.5 * np.exp(
                -(temperature_anomaly[t - 3] ** 2) / 2
            )
            turbidity[t] += 0.8 * turbidity[t - 1]
        readings = {
            "temperature": 20 + temperature_anomaly + 2 * np.sin(2 * np.pi * days / 14),
            "nitrate": 2 * np.exp(nitrate),
            "algae": 500 * np.exp(algae),
            "rotifers": 40 * np.exp(rotifers),
            "bacteria": 3 * np.exp(bacteria),
            "turbidity": 5 + turbidity + rng.normal(),
        }
        dates = np.datetime64(ONSET_DATE) + days
        frame = pl.DataFrame({"tank": f"tank {tank + 1}", "date": dates, "dose": dose, **readings})
        tanks.append(frame.tail(len(_DAYS)))
    frame = pl.concat(tanks).with_columns(pl.col(pl.Float64).round_sig_figs(3))
    return Table(frame, "the example", "date", ("These data are simulated, not measured.",))
