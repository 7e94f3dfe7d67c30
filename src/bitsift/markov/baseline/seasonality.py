"""Detection of seasonal periods: sharp spectral peaks with a constant phase."""

import numpy as np

from bitsift.markov.series.panel import apply_lag

#: The width, in Fourier frequencies, of the bands that estimate the background spectrum.
_BAND_WIDTH = 24
_MAX_PHASE_SEGMENTS = 6
_REFINEMENT_HARMONICS = 6
#: Sufficient for any weekly pattern of hourly values.
_MAX_HARMONICS = 84
_MAX_STEPS = 2**17


def build_harmonics(time_index: np.ndarray, period: float, harmonic_count: int) -> np.ndarray:
    """Build the Fourier terms of a season.

    Parameters
    ----------
    time_index, period
        The time of each row, and the period, in steps.
    harmonic_count
        The number of harmonics.

    Returns
    -------
    numpy.ndarray
        The cosine and sine of each harmonic, of shape (2 * harmonic_count, rows).
    """
    fundamental = np.exp(2j * np.pi * (time_index % period) / period)
    columns, phasor = np.empty((2 * harmonic_count, len(time_index))), fundamental
    for harmonic in range(harmonic_count):
        columns[2 * harmonic], columns[2 * harmonic + 1] = phasor.real, phasor.imag
        phasor = phasor * fundamental
    return columns


def compute_max_harmonics(period: float, row_count: int) -> int:
    """Return the number of harmonics that represent any cycle, limited by `row_count`."""
    # With a non-integer period, each cycle is sampled at new phases, so more are identifiable.
    identifiable = int(period // 2) if float(period).is_integer() else int(2 * period)
    return max(1, min(identifiable, row_count // 8, _MAX_HARMONICS, 8_000_000 // row_count))


def find_period(series: np.ndarray, time_index: np.ndarray) -> float | None:
    """Return the period, in steps, of the strongest season in `series`, or None.

    A cycle whose phase drifts, such as a predator-prey cycle, is not a season.
    """
    innovations, steps = _prewhiten(series, time_index)
    pooled = np.array([np.bincount(steps, row) for row in innovations], dtype=float)
    pooled /= np.sqrt(np.sum(pooled**2, axis=1, keepdims=True) + 1e-12)
    step_count = pooled.shape[1]
    if step_count < 2 * _BAND_WIDTH:
        return None
    fft_size = 2 ** int(np.ceil(np.log2(1.5 * step_count)))
    power = np.abs(np.fft.rfft(pooled, fft_size)) ** 2
    ratio = power / _estimate_background(power, _BAND_WIDTH * fft_size // step_count)
    # Low-frequency noise also produces a few cycles, so those frequencies need a higher peak.
    four_cycles = int(np.ceil(3.8 * fft_size / step_count))
    ratio[:, : int(np.ceil(1.7 * fft_size / step_count))] = 0
    ratio[:, :four_cycles] /= 5
    ratio[:, int(fft_size / 2.3) :] = 0
    period = _find_peak_period(ratio, pooled, innovations, steps)
    # A long period's harmonics and sidebands raise its own background, so a low-frequency peak
    # that most series have is weighted up.
    low_band = ratio[:, four_cycles : _BAND_WIDTH * fft_size // (2 * step_count)]
    is_common = np.sum(low_band > 4, axis=0) >= max(len(low_band) / 2, 3)
    low_band[:, is_common] *= 2.5
    if period is None and is_common.any():
        return _find_peak_period(ratio, pooled, innovations, steps)
    return period


def _find_peak_period(
    ratio: np.ndarray, pooled: np.ndarray, innovations: np.ndarray, steps: np.ndarray
) -> float | None:
    """Return the period of the highest significant, phase-coherent peak of the spectra `ratio`."""
    step_count, fft_size = pooled.shape[1], 2 * (ratio.shape[1] - 1)
    threshold = 1.3 * np.log(step_count * len(pooled) / 0.02)
    peaks, heights = ratio.argmax(axis=1), ratio.max(axis=1)
    for channel in np.argsort(-heights)[:8]:
        if heights[channel] < threshold:
            break
        peak = peaks[channel]
        members = np.argsort(-ratio[:, peak])[:8]
        series = pooled[members[ratio[members, peak] > threshold / 2]]
        frequency = _refine_frequency(series, peak / fft_size, 1 / fft_size, 1)
        if _is_phase_coherent(innovations[channel], steps, frequency):
            frequency = _refine_frequency(
                series, frequency, 0.1 / step_count, _REFINEMENT_HARMONICS
            )
            return _round_period(series, frequency)
    return None


def _prewhiten(series: np.ndarray, time_index: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the AR(1) innovations in the rows that have any, and those rows' steps from 0."""
    previous = apply_lag(series, 1)
    is_pair = ~np.isnan(series + previous)
    current, previous = np.where(is_pair, series, 0), np.where(is_pair, previous, 0)
    slope = np.sum(current * previous, axis=1) / (np.sum(previous**2, axis=1) + 1e-12)
    innovations = current - slope[:, None] * previous
    rows = np.flatnonzero(is_pair.any(axis=0))
    if not len(rows):
        return innovations[:, :0], rows
    rows = rows[np.abs(time_index[rows] - np.median(time_index[rows])) < _MAX_STEPS / 2]
    return innovations[:, rows], time_index[rows] - time_index[rows].min(initial=time_index.max())


def _estimate_background(power: np.ndarray, width: int) -> np.ndarray:
    """Estimate the mean power at each frequency from the median of its band."""
    band_count = max(power.shape[1] // width, 1)
    width = power.shape[1] // band_count
    bands = power[:, : band_count * width].reshape(len(power), band_count, width)
    medians = np.sort(bands, axis=2)[:, :, width // 2] / np.log(2)
    # A band's median is noisy, and an underestimate would turn noise into a peak.
    padded = np.pad(medians, ((0, 0), (1, 1)), mode="edge")
    medians = np.maximum(medians, (padded[:, :-2] + medians + padded[:, 2:]) / 3)
    band_index = np.minimum(np.arange(power.shape[1]) // width, band_count - 1)
    background: np.ndarray = medians[:, band_index] + 1e-9
    return background


def _compute_harmonic_statistic(series: np.ndarray, frequency: float, harmonic_count: int) -> float:
    """Return the likelihood-ratio statistic of the first harmonics of `frequency`."""
    columns = build_harmonics(np.arange(series.shape[1]), 1 / frequency, harmonic_count)
    products = columns @ series.T
    r_squared = np.sum(products * np.linalg.lstsq(columns @ columns.T, products)[0], axis=0)
    return float(-series.shape[1] * np.log(np.maximum(1 - r_squared, 1e-9)).sum())


def _round_period(series: np.ndarray, frequency: float) -> float:
    """Round the period to an integer, unless that fits significantly worse."""
    rounded = round(1 / frequency)
    harmonic_count = min(_REFINEMENT_HARMONICS, rounded // 2)
    drift = abs(frequency - 1 / rounded) * series.shape[1]
    loss = _compute_harmonic_statistic(series, frequency, harmonic_count)
    loss -= _compute_harmonic_statistic(series, 1 / rounded, harmonic_count)
    return float(rounded if drift < 0.02 or (drift < 0.3 and loss < 12) else 1 / frequency)


def _refine_frequency(
    series: np.ndarray, frequency: float, step_size: float, harmonic_count: int
) -> float:
    """Maximize the harmonic statistic by three steps of parabolic interpolation."""
    harmonic_count = max(1, min(harmonic_count, int(0.499 / (frequency + step_size))))
    for _ in range(3):
        low, middle, high = (
            _compute_harmonic_statistic(series, frequency + side * step_size, harmonic_count)
            for side in (-1, 0, 1)
        )
        curvature = 2 * middle - low - high
        offset = (high - low) / (2 * curvature) if curvature > 0 else np.sign(high - low)
        frequency += step_size * float(np.clip(offset, -1, 1))
        step_size /= 3
    return frequency


def _is_phase_coherent(innovations: np.ndarray, steps: np.ndarray, frequency: float) -> bool:
    demodulated = innovations * np.exp(-2j * np.pi * frequency * steps)
    segment_count = int(np.clip(len(innovations) * frequency, 2, _MAX_PHASE_SEGMENTS))
    phasors = np.array([segment.sum() for segment in np.array_split(demodulated, segment_count)])
    # Missing values can empty a segment, so each is weighted by its amplitude.
    return bool(abs(phasors.sum()) > 0.93 * np.abs(phasors).sum())
