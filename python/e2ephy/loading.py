"""Turn what a user typed into a model."""

import os
import re
from contextlib import suppress
from pathlib import Path

from e2ephy.errors import E2EError
from e2ephy.model.classical import DESIGNS, classical
from e2ephy.model.file import MAX_BYTES
from e2ephy.model.model import Model
from e2ephy.recording.opening import split_choice
from e2ephy.recording.points import SUFFIXES, read_points

ModelSource = str | os.PathLike[str] | Model


def load(path_or_name: ModelSource) -> Model:
    """Return a model file, a table of points, or a classical design such as "qam64" or "psk8".

    Args:
        path_or_name: One of these. A file comes before a design of the same name.
            - A model file, as `Model.save` writes it.
            - A table of points, with any variable or columns after a colon: "points.mat:c".
            - qam2 to qam4096, psk2 to psk64, apsk16, apsk32, hamming74, hamming84, a repetition
              such as qam16x2, or a block such as qam16^2. Case, spaces and hyphens do not count.
            - A `Model`, which is returned as it is.

    Returns:
        The model. A classical design has unit average power and a nearest-point decoder.

    Raises:
        E2EError: If there is no such file or design, or the file is damaged or of a later format.

    Example:
        >>> import e2ephy
        >>> e2ephy.load("64-QAM")
        <Model qam64: 64 messages in 1 uses>
    """
    if isinstance(path_or_name, Model):
        return path_or_name
    text = os.fspath(path_or_name)
    path = Path(text).expanduser()
    name = re.sub(r"^(\d+)([a-z]+)$", r"\2\1", re.sub(r"[-_ ]", "", text.lower()))  # "64-QAM"
    if name == "auto" and not path.is_file():
        raise E2EError(
            'the model "auto" is for the transmitter and receiver; name a design such as qam64'
        )
    if name in DESIGNS and not path.is_file():
        return classical(name)
    choice = None
    with suppress(E2EError):
        path, choice = split_choice(text)
    try:
        if path.suffix.lower() in SUFFIXES:
            return read_points(path, choice)
        if choice:
            raise E2EError(f"only a table of points has columns to choose, such as {choice!r}")
        with path.open("rb") as file:
            return Model.from_bytes(file.read(MAX_BYTES + 1))
    except FileNotFoundError:
        raise E2EError(
            f"no model {text!r}: it is neither a file nor a classical design (qam4 to qam4096, "
            "psk2 to psk64, apsk16, apsk32, hamming74, hamming84, or a repetition such as "
            "qam16x2)"
        ) from None
    except OSError as error:
        raise E2EError(f"cannot read the model {text!r}: {error.strerror}") from None
    except E2EError as error:
        raise E2EError(f"cannot load the model {text!r}: {error}") from None
