"""GNU Radio's own blocks and chains, as the peers of ours. They are timed, and never scored."""

from collections.abc import Callable, Iterator
from functools import partial

from gnuradio import digital
from gnuradio.filter import fir_filter_ccf, firdes

import e2ephy

Chain = Callable[[], list]  # makes the blocks afresh


def constellation(model: e2ephy.Model) -> digital.constellation:
    """Return the model's points as a stock constellation."""
    points, unscaled = model.codebook.ravel().tolist(), digital.constellation.NO_NORMALIZATION
    return digital.constellation_calcdist(points, [], 1, model.length, unscaled).base()


def receivers(model: e2ephy.Model) -> Iterator[Chain]:
    """Yield three ways to chain matched filter, clock recovery, carrier recovery and decoder."""
    taps = firdes.root_raised_cosine(1, 2, 1, 0.35, 23)
    bank = firdes.root_raised_cosine(32, 64, 1, 0.35, 11 * 64)
    qpsk = digital.constellation_qpsk().base()
    sync = partial(digital.symbol_sync_cc, digital.TED_GARDNER, 2, 0.01, 1.0, 1.0, 0.1, 1, qpsk)

    def rest() -> list:
        decoder = digital.constellation_decoder_cb(constellation(model))
        return [digital.costas_loop_cc(0.01, 4), decoder]

    yield lambda: [fir_filter_ccf(1, taps), sync(), *rest()]
    yield lambda: [sync(digital.IR_PFB_MF, 32, bank), *rest()]
    yield lambda: [digital.pfb_clock_sync_ccf(2, 0.01, bank, 32, 16, 0.1, 1), *rest()]


def soft_table(model: e2ephy.Model) -> Chain:
    """Return the soft decoder with its table of 256 by 256 values, which is not exact."""
    points = constellation(model)
    points.gen_soft_dec_lut(8)
    return lambda: [digital.constellation_soft_decoder_cf(points)]
