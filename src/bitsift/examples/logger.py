"""A synthetic data-logger export with common irregularities, for ``bitsift inspect --example``."""

import math
import random
from datetime import datetime, timedelta
from pathlib import Path


def write_logger_file(output_directory: Path) -> Path:
    """Write two weeks of simulated hourly stream measurements.

    The file has a title, a unit row, semicolons, decimal commas, day-first dates, the sentinel -999
    and censored values.

    Parameters
    ----------
    output_directory
        An existing directory.

    Returns
    -------
    pathlib.Path
        The path of the new file.
    """
    rng = random.Random(0)
    lines = ["Stream logger (simulated)", "", "Date;Time;Water;Oxygen;Nitrate", ";;°C;mg/l;mg/l"]
    for hour in range(14 * 24):
        time = datetime(2024, 6, 6) + timedelta(hours=hour)
        daily_cycle = math.sin((hour - 9) * math.pi / 12)
        temperature = f"{14 + hour / 150 + 2 * daily_cycle + rng.gauss(0, 0.2):.1f}"
        oxygen = f"{9 + daily_cycle + rng.gauss(0, 0.2):.2f}" if not 130 < hour < 170 else "-999"
        nitrate = 0.5 + 0.3 * math.cos(hour / 40) + rng.gauss(0, 0.04)
        cells = [temperature, oxygen, f"{nitrate:.2f}" if nitrate > 0.25 else "<0.25"]
        lines.append(f"{time:%d/%m/%Y;%H:%M};" + ";".join(cells).replace(".", ","))
    path = output_directory / "stream.csv"
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path
