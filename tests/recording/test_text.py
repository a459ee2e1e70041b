"""Captures and settings in text, as people and their programs save them."""

import numpy as np
import pytest
from sample_files import ROWS, X, advised, lines, samples

from e2ephy import E2EError
from e2ephy.recording.readers import table
from e2ephy.yamlfile import read_settings

SHOWN = [f"   {v.real:.4f} {'+-'[int(v.imag < 0)]} {abs(v.imag):.4f}i" for v in X]
CLOSED = [each.replace(" ", "") for each in SHOWN]
WHOLE = np.rint(X.view(np.float32) * 3e4).astype(int).reshape(-1, 2)
FORMS = {
    "matlab": "\n".join(SHOWN),
    "matlab with a factor": "y =\n\n   1.0e-02 *\n\n"
    + "\n".join(f"  {v.real:8.4f} {'+-'[int(v.imag < 0)]}{abs(v.imag):7.4f}i" for v in 100 * X),
    "matlab row": "y =\n"
    + "".join(
        f"\n  Columns {n + 1} through {n + 4}\n\n{''.join(SHOWN[n : n + 4])}\n"
        for n in range(0, len(X), 4)
    ),
    "row": ",".join(CLOSED),
    "two rows": "\n".join(",".join(rail) for rail in zip(*ROWS, strict=True)),
    "named rows": "\n".join(
        ",".join(rail) for rail in zip("QI", *(r[::-1] for r in ROWS), strict=True)
    ),
    "analyser": "XDelta,1E-07\r\nFreqValidMin,995000000\r\nY\r\n" + lines("{},{}\r\n"),
    "analyser with words": "XUnit\tSec\nYUnit\tV\nY\n" + lines("{}\t{}\n") + "END\n",
    "last setting": "Rate,1e6\n" + lines("{},{}\n"),
    "numeric settings": "Rate,Centre\n1e6,2e9\nI,Q\n" + lines("{},{}\n"),
    "numpy": "".join(f" ({v.real:.6e}{v.imag:+.6e}j)\n" for v in X),
    "pandas": ",I,Q\n" + lines("{n},{},{}\n"),
    "j first": "\n".join(f"{v.real:.5f}{'+-'[int(v.imag < 0)]}j{abs(v.imag):.5f}" for v in X),
    "imaginary column": lines("{}\t{}i\n"),
    "decimal commas and spaces": lines("{} {}\n", ","),
    "comma and space": lines("{}, {}\n"),
    "timestamps": "when,I,Q\n" + lines("12:00:{n},{},{}\n"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_gives_the_same_samples_however_it_is_laid_out(tmp_path, form):
    for name in ("x.txt", "x.dat"):
        (tmp_path / name).write_text(FORMS[form])
        np.testing.assert_allclose(samples(tmp_path / name), X, atol=1e-4)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-8-sig", "cp1252"])
@pytest.mark.parametrize("name", ["x.txt", "x.dat"])
def test_a_table_is_read_in_any_encoding_that_windows_saves(tmp_path, encoding, name):
    (tmp_path / name).write_text("Level in µV\r\nI\tQ\r\n" + lines("{}\t{}\r\n"), encoding)
    assert np.array_equal(samples(tmp_path / name), X)


@pytest.mark.parametrize(("grouping", "ending"), [(",", "decimal-point"), (".", "decimal-comma")])
def test_thousands_are_never_taken_for_fractions(tmp_path, grouping, ending):
    expected, path = WHOLE.astype(np.float32).view(np.complex64)[:, 0], tmp_path / "x.csv"
    swap = str.maketrans(",.", ",." if grouping == "," else ".,")
    path.write_text("I;Q\n" + "".join(f"{i:,};{q:,}\n" for i, q in WHOLE).translate(swap))
    assert np.array_equal(advised(path, "ambiguous")[ending], expected)
    path.write_text(
        "I,Q\n"
        + "".join(f'"{i:,.1f}"|"{q:,.1f}"\n' for i, q in WHOLE).translate(swap).replace("|", ",")
    )
    assert np.array_equal(samples(path), expected)


def test_thousands_that_begin_late_are_noticed(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "_BLOCK_LINES", 600)
    (tmp_path / "x.csv").write_text("I;Q\n" + "1;-2\n" * 700 + "1,234;5\n")
    assert advised(tmp_path / "x.csv", "ambiguous")["decimal-point"][-1] == 1234 + 5j


@pytest.mark.parametrize(
    ("text", "ending"),
    [
        (lines("{n},{},{}\n"), "1,2"),
        ("t (s),CH 1 (V),CH 2 (V)\n" + lines("{n},{},{}\n"), "1,2"),
        ("a,b\n" + lines("{},{}\n"), "a,b"),
        ("tx,,rx,\nI,Q,I,Q\n" + lines("0,0,{},{}\n"), "rx"),
    ],
    ids=range(4),
)
def test_advice_on_columns_gives_the_samples(tmp_path, text, ending):
    (tmp_path / "x.csv").write_text(text)
    assert np.array_equal(advised(tmp_path / "x.csv", "its name")[ending], X)


def test_a_long_table_is_read_to_its_end(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "_IN_MEMORY_BYTES", 2**20)
    (tmp_path / "x.csv").write_text("1,2\n" * 2**22 + "3,4\n")
    read = samples(tmp_path / "x.csv")
    assert (len(read), read[0], read[-1]) == (2**22 + 1, 1 + 2j, 3 + 4j)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig", "cp1252"])
def test_settings_are_read_as_windows_saves_them(tmp_path, encoding):
    (tmp_path / "x.yaml").write_text("# 29 °C\r\nEsN0-dB: 18.5\r\n", encoding)
    assert read_settings(tmp_path / "x.yaml") == {"esn0_db": "18.5"}


def test_an_empty_settings_file_is_not_taken_for_the_defaults(tmp_path):
    (tmp_path / "x.yaml").touch()
    with pytest.raises(E2EError, match="is empty"):
        read_settings(tmp_path / "x.yaml")


def test_a_setting_is_never_garbled(tmp_path):
    (tmp_path / "x.yaml").write_text("out: café.json", "cp1252")
    with pytest.raises(E2EError, match=r"line 1.*save it as UTF-8"):
        read_settings(tmp_path / "x.yaml")
    (tmp_path / "x.yaml").write_text("out:\N{NO-BREAK SPACE}café.json", "utf-8")
    assert read_settings(tmp_path / "x.yaml") == {"out": "café.json"}
