"""A Qt panel for the receiver's status. The package does not import it, so Qt stays optional."""

import time
from typing import Any

import pmt
from gnuradio.e2e._block import Block
from gnuradio.e2e._names import STATUS_PORT
from PyQt5 import QtCore, QtWidgets

from e2ephy.errors import E2EError

_WINDOW_SECONDS = 1.0


def _describe(status: dict[str, Any], bits_a_second: float) -> str:
    lines = [
        f"Goodput: {status['goodput']:.2f} bit a symbol, {bits_a_second / 1e3:,.0f} kbit/s",
        "Mode: {mode}",
        "Delivered: {gmi_share:.0%} of a GMI of {gmi_bits:.2f} bit" if status["gmi_bits"] else "",
        "Frames: {frames_good} good, {frames_bad} bad, {frames_lost} lost",
        "Retransmissions: {retransmissions}    Gaps: {gaps}",
        "Probe frames: {probe_frames}    Model swaps: {swaps}",
        "SNR: {snr_db:.1f} dB",
        "Offsets: {frequency_offset:+.4f} cycles/symbol, {clock_ppm:+.0f} ppm",
        "    ".join(
            f"{name.title()}: {status[name]}"
            for name in ("underruns", "overflows")
            if status.get(name) is not None
        ),
    ]
    return "\n".join(filter(None, lines)).format(**status)


class status_display(Block):
    """Shows the receiver's goodput, mode, retransmissions, frames and SNR in `widget`.

    It has no streams: connect the receiver's "status" port to its own, and the transmitter's too
    for underruns. The kbit/s are those of the last second. A QApplication must exist before the
    block is made.

    Attributes:
        widget: The panel, to be added to a layout.
    """

    def __init__(self) -> None:
        super().__init__(None, None)
        self.widget = QtWidgets.QLabel("No frames")
        self.widget.setTextFormat(QtCore.Qt.TextFormat.PlainText)
        self.widget.setStyleSheet("font-size: 13pt; padding: 12px")
        self._since, self._bytes = time.monotonic(), 0
        self._underruns: int | None = None
        self.message_port_register_in(STATUS_PORT)
        self.set_msg_handler(STATUS_PORT, self._on_status)

    def _on_status(self, message: Any) -> None:
        self._handle(lambda: self._show(message))

    def _show(self, message: Any) -> None:
        if not (pmt.is_dict(message) and pmt.dict_has_key(message, pmt.intern("retransmissions"))):
            raise E2EError(f"expected the receiver's status, and found {message!s:.60}")
        status = {"underruns": self._underruns} | pmt.to_python(message)
        self._underruns = status["underruns"]
        seconds = time.monotonic() - self._since
        if seconds < _WINDOW_SECONDS or status.get("snr_db") is None:
            return
        text = _describe(status, 8 * (status["bytes"] - self._bytes) / seconds)
        self._since, self._bytes = time.monotonic(), status["bytes"]
        # Only the GUI's thread may touch a widget, so the call is queued for it.
        QtCore.QMetaObject.invokeMethod(self.widget, "setText", QtCore.Q_ARG(str, text))
