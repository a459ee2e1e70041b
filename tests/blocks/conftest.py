import pytest

pytest.importorskip("gnuradio.gr")


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    """Every shipped flowgraph's compiled program, by name."""
    from programs import compile_all

    return compile_all(tmp_path_factory.mktemp("flowgraphs"))
