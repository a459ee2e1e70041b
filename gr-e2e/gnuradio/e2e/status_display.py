"""A Qt panel for the receiver's status. The package does not import it, so Qt stays optional."""

import time
from typing import Any

import pmt
from gnuradio.e2e._block import Block
from PyQt5 import QtCore, QtWidgets

from e2ephy.errors import E2EError

_STATUS = pmt.intern("status")
_WINDOW_SECONDS = 1.0


class status_display(Block):
    """Shows the receiver's data rate, frame errors, SNR and offsets in `widget`.

    It has no streams: connect the receiver's "status" port to its own. The rate is in kbit/s, over
    the last second. A QApplication must exist before the block is made.

    Attributes:
        widget: The panel, to be added to a layout.
    """

    def __init__(self) -> None:
        super().__init__(None, None)
        self.widget = QtWidgets.QLabel("No frames")
        self.widget.setTextFormat(QtCore.Qt.TextFormat.PlainText)
        self.widget.setStyleSheet("font-size: 14pt; padding: 12px")
        self._since, self._bytes = time.monotonic(), 0
        self.message_port_register_in(_STATUS)
        self.set_msg_handler(_STATUS, self._on_status)

    def _on_status(self, message: Any) -> None:
        self._handle(lambda: self._show(message))

    def _show(self, message: Any) -> None:
        if not (pmt.is_dict(message) and pmt.dict_has_key(message, pmt.intern("frames_good"))):
            raise E2EError(f"expected the receiver's status, and found {message!s:.60}")
        status = pmt.to_python(message)
        seconds = time.monotonic() - self._since
        if seconds < _WINDOW_SECONDS or status["snr_db"] is None:
            return
        lines = [
            f"Data rate: {8 * (status['bytes'] - self._bytes) / seconds / 1e3:,.0f} kbit/s",
            "Frames: {frames_good} good, {frames_bad} bad, {frames_lost} lost".format(**status),
            "Probe frames: {probe_frames}    Model swaps: {swaps}".format(**status),
            "SNR: {snr_db:.1f} dB".format(**status),
            "Offsets: {frequency_offset:+.4f} cycles/symbol, {clock_ppm:+.0f} ppm".format(**status),
        ]
        self._since, self._bytes = time.monotonic(), status["bytes"]
        # Only the GUI's thread may touch a widget, so the call is queued for it.
        QtCore.QMetaObject.invokeMethod(self.widget, "setText", QtCore.Q_ARG(str, "\n".join(lines)))
