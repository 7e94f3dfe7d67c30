"""The cluster variation method: local pattern statistics of two-state chains and grids.

The configuration variables and their equilibrium follow Maren's notation for Kikuchi's method.
Entropies and energies are per unit and in nats, as in that notation, unless a name ends in
``_bits``.
"""

from bitsift.cvm.theory import GRID_STABLE_RANGE, Equilibrium, equilibrium, grid_equilibrium

__all__ = ["GRID_STABLE_RANGE", "Equilibrium", "equilibrium", "grid_equilibrium"]
