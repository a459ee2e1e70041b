"""A model's points as they are sent and as they arrive, for systems that do not know gr-e2e."""

import io
import json
from collections.abc import Callable
from pathlib import Path

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.model.decoder import Decoder, as_real
from e2ephy.model.model import Model

_LABELS = "A row's index is its message, and its bits, most significant first."
_RECEIVED = "Where each point arrives, on average. Decide by distance from these."
_MAT_TEXT = b"MATLAB 5.0 MAT-file, written by gr-e2e".ljust(116)  # in place of the time
_DRAWN_WORDS, _FEWEST_ERRORS = 2**17, 20


def _rows(words: np.ndarray) -> list[list[str]]:
    """Return each word's I and Q values, with just the digits that float32 holds."""
    return [[np.format_float_positional(each, trim="0") for each in row] for row in as_real(words)]


def _stage_tensors(model: Model) -> dict[str, np.ndarray]:
    tensors = model.stage.tensors() if model.stage else {}
    return {name.removeprefix("stage."): each for name, each in tensors.items()}


def _json(model: Model) -> bytes:
    def pairs(words: np.ndarray) -> list[list[float]]:
        points = np.array(_rows(words), float).reshape(*words.shape, 2)
        return (points[:, 0] if model.length == 1 else points).tolist()

    facts = {
        "id": f"{model.id:08x}",
        "messages": model.messages,
        "length": model.length,
        "labels": _LABELS,
        "points": pairs(model.codebook),
        "received": pairs(model.received_points),
    }
    if model.stage:
        facts["stage"] = {name: each.tolist() for name, each in _stage_tensors(model).items()}
    return json.dumps(facts).encode()


def _csv(words: np.ndarray, _: str) -> bytes:
    uses = range(words.shape[1]) if words.shape[1] > 1 else [""]
    rows = [["message", *(f"{rail}{use}" for use in uses for rail in "iq")]]
    rows += [[str(message), *row] for message, row in enumerate(_rows(words))]
    return "".join(",".join(row) + "\n" for row in rows).encode()


def _numpy(words: np.ndarray, _: str) -> bytes:
    np.save(buffer := io.BytesIO(), words)
    return buffer.getvalue()


def _matlab(words: np.ndarray, variable: str) -> bytes:
    from scipy.io import savemat

    savemat(buffer := io.BytesIO(), {variable: words.astype(complex)})
    return _MAT_TEXT + buffer.getvalue()[len(_MAT_TEXT) :]


def _c_header(model: Model) -> bytes:
    def table(name: str, words: np.ndarray) -> str:
        rows = "".join(f"    {{{'f, '.join(row)}f}},\n" for row in _rows(words))
        return f"static const float {name}[E2E_MESSAGES][2 * E2E_LENGTH] = {{\n{rows}}};"

    def array(name: str, values: np.ndarray) -> str:
        shape = "".join(f"[{size}]" for size in values.shape)
        text = np.array2string(
            values,
            100,
            separator=", ",
            threshold=values.size,
            formatter={"float": lambda each: np.format_float_scientific(each, trim="0") + "f"},
        )
        braced = text.translate(str.maketrans("[]", "{}"))
        return f"static const float e2e_stage_{name}{shape} =\n{braced};\n"

    arrays = "".join(array(*each) for each in _stage_tensors(model).items())
    stage = arrays and f"\n/* The stage after the pulse, as in the model file. */\n{arrays}"
    return f"""/* gr-e2e model {model.id:08x}. {_LABELS}
 * A row holds I and then Q for each channel use. */
#ifndef E2E_CODEBOOK_H
#define E2E_CODEBOOK_H

#define E2E_MESSAGES {model.messages}
#define E2E_LENGTH {model.length}

{table("e2e_codebook", model.codebook)}

/* {_RECEIVED} */
{table("e2e_received", model.received_points)}
{stage}
#endif
""".encode()


def _gnuradio(model: Model) -> bytes:
    def stock(name: str, points: str, words: np.ndarray) -> str:
        rows = "".join(f"    complex({i}, {q}),\n" for i, q in np.reshape(_rows(words), (-1, 2)))
        return f"""{points} = [
{rows}]
{name} = digital.constellation_calcdist(
    {points}, [], 1, {model.length}, digital.constellation.NO_NORMALIZATION
).base()"""

    return f'''"""gr-e2e model {model.id:08x}, as stock GNU Radio constellations.

Give `constellation` to the encoder, and `received` to the decoder.
"""

from gnuradio import digital

# Without NO_NORMALIZATION, GNU Radio would change the power.
{stock("constellation", "points", model.codebook)}

# {_RECEIVED}
{stock("received", "received_points", model.received_points)}
'''.encode()


# A table holds one set of points, so that it loads again as a model, in any program.
_TABLES = {".csv": _csv, ".npy": _numpy, ".mat": _matlab}
_WHOLE: dict[str, Callable[[Model], bytes]] = {
    ".py": _gnuradio,
    ".json": _json,
    ".h": _c_header,
    ".safetensors": Model.to_bytes,
}
_WITH_STAGE = ".safetensors", ".json", ".h"


def exported(model: Model, suffix: str) -> bytes:
    """Return the contents of a file that ends in `suffix`. Raises `E2EError` for an unknown one."""
    if table := _TABLES.get(suffix.lower()):
        return table(model.codebook, "codebook")
    if whole := _WHOLE.get(suffix.lower()):
        return whole(model)
    raise E2EError(f"cannot export to {suffix!r}; the endings are {', '.join(_TABLES | _WHOLE)}")


def export_files(model: Model, path: Path) -> dict[Path, bytes]:
    """Return the contents of `path` and, beside a table, of one with the points as they arrive."""
    files = {path: exported(model, path.suffix)}
    if table := _TABLES.get(path.suffix.lower()):
        beside = path.with_suffix(f".received{path.suffix}")
        files[beside] = table(model.received_points, "received")
    return files


def expected_error_rates(model: Model) -> tuple[float, float, float] | None:
    """Return the error rates of the model's decoder, and by distance from received and sent points.

    They are simulated on the noise that the decoder has learned, and so are estimates. There are
    none for a decoder that is not trained, or if errors are too rare to count.
    """
    if model.is_classical or model.mixture is None:
        return None
    messages = np.arange(_DRAWN_WORDS) % model.messages
    y = model.mixture.draw(messages, np.random.default_rng(0))
    stock = (Decoder.nearest_point(each, 1.0) for each in (model.received_points, model.codebook))
    own, received, sent = (float(np.mean(d.decide(y) != messages)) for d in (model.decoder, *stock))
    return (own, received, sent) if max(received, sent) * len(y) >= _FEWEST_ERRORS else None


def stage_loss(model: Model, path: Path) -> str | None:
    """Return a line that says that `path` lacks the model's stage, if it does."""
    if not model.stage or path.suffix.lower() in _WITH_STAGE:
        return None
    limit = model.stage.aclr_db
    return (
        f"{path} lacks the model's stage, which only {', '.join(_WITH_STAGE)} hold. The points "
        "were made to go through it"
        + (f", and without it do not keep an ACLR of {limit:g} dB." if limit else ".")
    )


def what_is_lost(model: Model) -> list[str]:
    """Return lines that say what an export without the decoder gives up, if anything."""
    if model.is_classical:
        return []
    lines = [
        "Send the points, and give the receiver those named 'received': they are where the points "
        "arrive, at the gain and phase that the model learned with.",
        "Only .safetensors holds the trained decoder. Deciding by distance loses what it knows of "
        "the noise's shape, such as phase noise or interference.",
    ]
    if rates := expected_error_rates(model):
        lines.append(
            "Symbol errors, simulated on the noise that the decoder learned: {:.2%} with it, "
            "{:.2%} by distance from the received points, and {:.2%} from the sent.".format(*rates)
        )
    return lines
