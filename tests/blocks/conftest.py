import pytest

pytest.importorskip("gnuradio.gr")
