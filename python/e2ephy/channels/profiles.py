"""3GPP's power delay profiles.

EPA, EVA and ETU are those of TS 36.104, annex B.2, with delays in nanoseconds. TDL-A to TDL-E are
those of TR 38.901, tables 7.7.2-1 to 7.7.2-5, with delays as multiples of the delay spread.
"""

from typing import NamedTuple

import numpy as np

_NOMINAL_SPREAD_NS = 100.0  # TR 38.901, table 7.7.3-1


class Profile(NamedTuple):
    """Rayleigh paths, and the power of any direct ray, which arrives with the first."""

    delays: tuple[float, ...]
    powers_db: tuple[float, ...]
    direct_db: float = -np.inf
    is_normalised: bool = True

    def shares(self) -> tuple[np.ndarray, float]:
        """Return the powers of the paths and of the direct ray, which sum to 1."""
        powers = 10 ** (np.array([*self.powers_db, self.direct_db]) / 10)
        return powers[:-1] / powers.sum(), float(powers[-1] / powers.sum())

    def delays_ns(self, spread_ns: float | None = None) -> np.ndarray:
        """Return the delays for an rms delay spread: by default the profile's own, or 100 ns."""
        delays, (shares, _) = np.array(self.delays, float), self.shares()
        if self.is_normalised:
            return delays * (spread_ns or _NOMINAL_SPREAD_NS)
        own_ns = np.sqrt(shares @ delays**2 - (shares @ delays) ** 2)
        return delays * (spread_ns / own_ns if spread_ns else 1)


# fmt: off
PROFILES = {
    "EPA": Profile(
        (0, 30, 70, 90, 110, 190, 410),
        (0, -1, -2, -3, -8, -17.2, -20.8),
        is_normalised=False,
    ),
    "EVA": Profile(
        (0, 30, 150, 310, 370, 710, 1090, 1730, 2510),
        (0, -1.5, -1.4, -3.6, -0.6, -9.1, -7, -12, -16.9),
        is_normalised=False,
    ),
    "ETU": Profile(
        (0, 50, 120, 200, 230, 500, 1600, 2300, 5000),
        (-1, -1, -1, 0, 0, 0, -3, -5, -7),
        is_normalised=False,
    ),
    "TDL-A": Profile(
        (0, 0.3819, 0.4025, 0.5868, 0.4610, 0.5375, 0.6708, 0.5750, 0.7618, 1.5375, 1.8978, 2.2242,
         2.1718, 2.4942, 2.5119, 3.0582, 4.0810, 4.4579, 4.5695, 4.7966, 5.0066, 5.3043, 9.6586),
        (-13.4, 0, -2.2, -4, -6, -8.2, -9.9, -10.5, -7.5, -15.9, -6.6, -16.7,
         -12.4, -15.2, -10.8, -11.3, -12.7, -16.2, -18.3, -18.9, -16.6, -19.9, -29.7),
    ),
    "TDL-B": Profile(
        (0, 0.1072, 0.2155, 0.2095, 0.2870, 0.2986, 0.3752, 0.5055, 0.3681, 0.3697, 0.5700, 0.5283,
         1.1021, 1.2756, 1.5474, 1.7842, 2.0169, 2.8294, 3.0219, 3.6187, 4.1067, 4.2790, 4.7834),
        (0, -2.2, -4, -3.2, -9.8, -1.2, -3.4, -5.2, -7.6, -3, -8.9, -9,
         -4.8, -5.7, -7.5, -1.9, -7.6, -12.2, -9.8, -11.4, -14.9, -9.2, -11.3),
    ),
    "TDL-C": Profile(
        (0, 0.2099, 0.2219, 0.2329, 0.2176, 0.6366, 0.6448, 0.6560, 0.6584, 0.7935, 0.8213, 0.9336,
         1.2285, 1.3083, 2.1704, 2.7105, 4.2589, 4.6003, 5.4902, 5.6077, 6.3065, 6.6374, 7.0427,
         8.6523),
        (-4.4, -1.2, -3.5, -5.2, -2.5, 0, -2.2, -3.9, -7.4, -7.1, -10.7, -11.1,
         -5.1, -6.8, -8.7, -13.2, -13.9, -13.9, -15.8, -17.1, -16, -15.7, -21.6,
         -22.8),
    ),
    "TDL-D": Profile(
        (0, 0.035, 0.612, 1.363, 1.405, 1.804, 2.596, 1.775, 4.042, 7.937, 9.424, 9.708, 12.525),
        (-13.5, -18.8, -21, -22.8, -17.9, -20.1, -21.9, -22.9, -27.8, -23.6, -24.8, -30, -27.7),
        direct_db=-0.2,
    ),
    "TDL-E": Profile(
        (0, 0.5133, 0.5440, 0.5630, 0.5440, 0.7112, 1.9092, 1.9293, 1.9589, 2.6426, 3.7136, 5.4524,
         12.0034, 20.6519),
        (-22.03, -15.8, -18.1, -19.8, -22.9, -22.4, -18.6, -20.8, -22.6, -22.3, -25.6, -20.2,
         -29.8, -29.2),
        direct_db=-0.03,
    ),
}
# fmt: on
