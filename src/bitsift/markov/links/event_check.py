"""The coincidence of two single events, as an alternative explanation of a link.

Any two series with one episode each, such as a storm or a sensor fault, correlate at some lag.
"""

import math

import numpy as np

from bitsift.markov.regression.robust_fit import PROXY_P_VALUE, PartialEffect, RobustFit, TermTest

#: The length of an event, as a fraction of the rows.
_EVENT_ROW_FRACTION = 0.04
#: An event has more than this fraction of the source's variance, or of the link's covariance.
_MIN_EVENT_WEIGHT = 0.3


def is_due_to_single_event(reduced_fit: RobustFit, effect: PartialEffect, test: TermTest) -> bool:
    """Test whether a link vanishes when its most influential window of rows is excluded."""
    rows = np.flatnonzero(effect.leverage > 0)
    if not len(rows):
        return False
    width = int(_EVENT_ROW_FRACTION * len(rows)) + 1
    source = reduced_fit.basis.get_columns(test.term, 1)[0, rows]
    for weights in (source**2, (effect.contribution * effect.residuals)[rows]):
        sums = np.append(0, np.cumsum(weights, dtype=float))
        start = int(np.argmax(sums[width:] - sums[:-width]))
        if sums[start + width] - sums[start] > _MIN_EVENT_WEIGHT * sums[-1]:
            # The steps adjacent to an event are affected too.
            row_mask = effect.leverage > 0
            row_mask[rows[max(start - width // 4, 0) : start + width + width // 4]] = False
            retest = reduced_fit.test_term(test.term, test.basis_size, row_mask=row_mask)
            if retest.log_p > math.log(PROXY_P_VALUE) and retest.bits < test.bits / 2:
                return True
    return False
