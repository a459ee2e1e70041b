from dataclasses import replace

import numpy as np
import pytest
from helpers import noise
from stages import typical_stage

import e2ephy
from e2ephy.dsp.pulse import transmit_filter
from e2ephy.link.stage_stream import StageStream

X = transmit_filter(noise(3000), 4)


def through(stream, samples, cuts):
    pieces = [stream.push(piece) for piece in np.split(samples, cuts)]
    return np.concatenate([*pieces, stream.push(X[:0], is_last=True)])


@pytest.mark.parametrize("pieces", [1, 7, 400])
def test_the_output_is_the_same_however_the_stream_is_split(pieces):
    stream, cuts = (
        StageStream(typical_stage()),
        np.random.default_rng(0).integers(len(X), size=pieces),
    )
    for samples in (X, X[:-3], X[:5]):  # each is a new stream
        output = through(stream, samples, np.sort(cuts))
        np.testing.assert_allclose(output, typical_stage()(samples), atol=1e-5)
        assert stream.held == 0


def test_a_stage_that_reaches_further_takes_over_at_the_next_sample():
    stream, plain = StageStream(e2ephy.Stage.backoff(3, 4)), e2ephy.Stage.backoff(3, 4)
    first = stream.push(X[:5001])
    stream.set_stage(replace(e2ephy.load("qam4"), stage=typical_stage()))
    rest = through(stream, X[5001:], [2, 50])
    np.testing.assert_allclose(first, plain(X)[: 5001 - plain.reach], atol=1e-6)
    np.testing.assert_allclose(rest, typical_stage()(X)[len(first) :], atol=1e-5)


def test_a_waveform_at_another_level_gives_the_same_output():
    output = through(StageStream(typical_stage(), level=0.6), 4 * X, [])
    np.testing.assert_allclose(output, typical_stage()(X), atol=1e-5)


def test_what_cannot_run_is_refused():
    stage = typical_stage()
    runaway = replace(stage, pulses=-3 * stage.pulses)
    for source, level, words in (
        ("qam16", None, "qam16 has no stage"),
        (runaway, None, "unstable"),
        (stage, 0, "level is 0"),
        (stage, np.nan, "level is nan"),
        (e2ephy.Stage.backoff(0, 1), 0.3, "learn_stage was given"),
    ):
        with pytest.raises(e2ephy.E2EError, match=words):
            StageStream(source, level)
    for source, words in (runaway, "unstable"), (e2ephy.Stage.backoff(0, 2), "sps=2"):
        with pytest.raises(e2ephy.E2EError, match=words):
            StageStream(stage).set_stage(source)
