"""A model's codebook, for systems that have never heard of gr-e2e."""

import io
import json
from collections.abc import Callable

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.model.decoder import as_real
from e2ephy.model.model import Model

_LABELS = "A row's index is its message, and its bits, most significant first."


def _rows(model: Model) -> list[list[str]]:
    """Return each codeword's I and Q values, with just the digits that float32 holds."""
    rows = as_real(model.codebook)
    return [[np.format_float_positional(value, trim="0") for value in row] for row in rows]


def _json(model: Model) -> bytes:
    points = np.array(_rows(model), float).reshape(model.messages, model.length, 2)
    facts = {
        "id": f"{model.id:08x}",
        "messages": model.messages,
        "length": model.length,
        "labels": _LABELS,
        "points": (points[:, 0] if model.length == 1 else points).tolist(),
    }
    return json.dumps(facts).encode()


def _csv(model: Model) -> bytes:
    uses = range(model.length) if model.length > 1 else [""]
    rows = [["message", *(f"{rail}{use}" for use in uses for rail in "iq")]]
    rows += [[str(message), *row] for message, row in enumerate(_rows(model))]
    return "".join(",".join(row) + "\n" for row in rows).encode()


def _numpy(model: Model) -> bytes:
    np.save(buffer := io.BytesIO(), model.codebook)
    return buffer.getvalue()


def _matlab(model: Model) -> bytes:
    from scipy.io import savemat

    savemat(buffer := io.BytesIO(), {"codebook": model.codebook.astype(complex)})
    return buffer.getvalue()


def _c_header(model: Model) -> bytes:
    rows = "".join(f"    {{{'f, '.join(row)}f}},\n" for row in _rows(model))
    return f"""/* gr-e2e model {model.id:08x}. {_LABELS}
 * A row holds I and then Q for each channel use. */
#ifndef E2E_CODEBOOK_H
#define E2E_CODEBOOK_H

#define E2E_MESSAGES {model.messages}
#define E2E_LENGTH {model.length}

static const float e2e_codebook[E2E_MESSAGES][2 * E2E_LENGTH] = {{
{rows}}};

#endif
""".encode()


def _gnuradio(model: Model) -> bytes:
    values = np.reshape(_rows(model), (-1, 2))
    points = "".join(f"    complex({i}, {q}),\n" for i, q in values)
    return f'''"""gr-e2e model {model.id:08x}, as a stock GNU Radio constellation."""

from gnuradio import digital

points = [
{points}]
# Without NO_NORMALIZATION, GNU Radio would change the power.
constellation = digital.constellation_calcdist(
    points, [], 1, {model.length}, digital.constellation.NO_NORMALIZATION
).base()
'''.encode()


FORMATS: dict[str, Callable[[Model], bytes]] = {
    ".py": _gnuradio,
    ".json": _json,
    ".csv": _csv,
    ".npy": _numpy,
    ".mat": _matlab,
    ".h": _c_header,
    ".safetensors": Model.to_bytes,
}


def exported(model: Model, suffix: str) -> bytes:
    """Return the contents of a file that ends in `suffix`."""
    if suffix.lower() not in FORMATS:
        raise E2EError(f"cannot export to {suffix!r}; the endings are {', '.join(FORMATS)}")
    return FORMATS[suffix.lower()](model)
