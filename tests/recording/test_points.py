"""Published tables of points, with their labels."""

import json

import numpy as np
import pytest
from sample_files import X, advised, write_mat73
from scipy.io import savemat

from e2ephy import E2EError, load
from e2ephy.inspection.file import inspect_file

LEVELS = np.array([-3, -1, 3, 1])
POINTS = np.array([[LEVELS[m >> 2], LEVELS[m & 3]] for m in range(16)])
GRAY = (POINTS @ [1, 1j])[:, None] / 10**0.5
BITS = np.arange(16)[:, None] >> np.arange(4)[::-1] & 1
CUBE = (2.0 * BITS - 1).view(complex) / 2**0.5
ORDER = np.random.default_rng(0).permutation(16)


def codebook(name):
    return load(name).codebook


def rows(form, points=POINTS):
    return "".join(
        form.format(*points[m], m=m, n=n, b=BITS[m], one=m + 1) + "\r\n"
        for n, m in enumerate(ORDER)
    )


@pytest.mark.parametrize(
    ("header", "form"),
    [
        ("bits,I,Q", "{m:04b},{},{}"),
        ("bits,I,Q", "{m:b},{},{}"),  # after a spreadsheet has dropped the zeros
        ("word;I;Q", "'{m:04b};{};{}"),
        ("labels,I,Q", "{m},{},{}"),
        ("id,x,y", "{one},{},{}"),
        ("Symbol Index,In-phase,Quadrature", "{m},{},{}"),
        ("code,re,im", "0x{m:X},{},{}"),
        ("code,re,im", "{m:x},{},{}"),
        ("I,Q,anything", "{},{},0b{m:04b}"),
        ("row,I,Q,value", "{n},{},{},{m}"),
        ("index,bits,I,Q", "{n},{b},{},{}"),
        ("b3,b2,b1,b0,I,Q", "{b[0]},{b[1]},{b[2]},{b[3]},{},{}"),
        ("bits,point", "{m:04b},{}{:+}i"),
        ("code,re,im", "#{m:X},{},{}"),
        ("#,I,Q", "{m},{},{}"),
        ("", "{m:04b} {} {}"),
        ("", "{m:X}\t{}\t{}"),
        ("", "{} {} {b[0]} {b[1]} {b[2]} {b[3]}"),
        ("", "{one},{},{}"),
    ],
)
def test_labels_order_the_points_however_they_are_written(tmp_path, header, form):
    (tmp_path / "x.csv").write_text(f"{header}\n{rows(form)}")
    np.testing.assert_allclose(codebook(tmp_path / "x.csv"), GRAY, atol=1e-6)
    assert inspect_file(str(tmp_path / "x.csv"), None)["messages"] == 16


@pytest.mark.parametrize(
    "text",
    [
        "".join("\t".join(f"{2 * bit - 1}." for bit in word) + "\n" for word in BITS),
        "".join(" ".join(str(2 * bit - 1) for bit in axis) + "\n" for axis in BITS.T),
        "XI,XQ,YI,YQ,label\n" + rows("{},{},{},{},{m:04b}", 2 * BITS - 1),
        "x1,x2,x3,x4,label\n" + rows("{},{},{},{},{m}", 2 * BITS - 1),
        rows("{b[0]} {b[1]} {b[2]} {b[3]} {} {} {} {}", 2 * BITS - 1),
    ],
    ids=range(5),
)
def test_four_coordinates_are_two_uses(tmp_path, text):
    (tmp_path / "x.txt").write_text(text)
    np.testing.assert_allclose(codebook(tmp_path / "x.txt"), CUBE, atol=1e-6)


def test_arrays_of_points_and_labels_are_matched_and_integers_are_coordinates(tmp_path):
    points, bits, words = POINTS[ORDER], BITS[ORDER], [f"{m:04b}" for m in ORDER]
    savemat(tmp_path / "a.mat", {"X": 1.0 * points, "L": 1.0 * bits, "name": "QAM", "snr": 9.0})
    savemat(tmp_path / "b.mat", {"X": points.T.astype("i2"), "L": bits.T.astype(bool)})
    savemat(tmp_path / "c.mat", {"c": points @ [1, 1j], "labels": np.array(words, object)})
    savemat(tmp_path / "d.mat", {"c": points @ [1, 1j], "labels": words, "n": ORDER + 1})
    write_mat73(tmp_path / "e.mat", {"table": {"X": 1.0 * points, "L": words}})
    np.save(tmp_path / "f.npy", POINTS.astype("i2"))
    np.savez(tmp_path / "g.npz", I=points[:, 0], Q=points[:, 1], bits=bits.astype("u1"))
    (tmp_path / "h.json").write_text(json.dumps({"points": points.tolist(), "labels": words}))
    np.savetxt(tmp_path / "i_X.txt", points)
    savemat(tmp_path / "i_Lbin.mat", {"L": ORDER, "Lbin": bits})
    paths = set(tmp_path.iterdir()) - {tmp_path / "i_Lbin.mat"}
    assert len(paths) == 9
    for path in paths:
        np.testing.assert_allclose(codebook(path), GRAY, atol=1e-6, err_msg=path.name)
    with pytest.raises(E2EError, match="no coordinates"):
        load(tmp_path / "i_Lbin.mat")


@pytest.mark.parametrize(
    ("header", "form", "cause", "ending"),
    [
        ("bits,I,Q,probability", "{m:04b},{},{},0.0625", "probability is not", "I,Q,bits"),
        ("bits,I,Q,name", "{m:04b},{},{},s{n}", "name is not understood", "I,Q,bits"),
        ("natural,gray,I,Q", "{n:04b},{m:04b},{},{}", "2 labellings", "I,Q,gray"),
        ("label,a,b", "{m},{},{}", "neither pairs", "a,b,label"),
    ],
)
def test_a_column_that_is_not_understood_is_never_ignored(tmp_path, header, form, cause, ending):
    (tmp_path / "x.csv").write_text(f"{header}\n{rows(form)}")
    found = advised(tmp_path / "x.csv", cause, codebook)
    np.testing.assert_allclose(found[ending], GRAY, atol=1e-6)


def test_several_tables_in_a_file_are_not_taken_for_one(tmp_path):
    savemat(tmp_path / "a.mat", {"mine": GRAY[ORDER], "other": -GRAY[ORDER], "L": ORDER})
    savemat(tmp_path / "b.mat", {"X": POINTS[ORDER], "L": ORDER, "snr_db": [5.0, 10.0, 15.0]})
    for name, cause, ending in (("a", "2 tables", "mine,L"), ("b", "different sizes", "X,L")):
        found = advised(tmp_path / f"{name}.mat", cause, codebook)
        np.testing.assert_allclose(found[ending], GRAY, atol=1e-6)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("bits,I,Q\n" + rows("{m:04b},{},{}").replace("0000", "0001"), "count its 16 points"),
        (rows("{m:04b},{},{}").replace("0000", "0001"), "count its points"),
        ("bits,I,Q\n0,n/a,1\n1,1,1\n", "has 'n/a' for I"),
        ("bits,I,Q\n0,NaN,1\n1,1,1\n", "NaN or infinite"),
        ("x,y\nn/a,1\n1,1\n-1,1\n1,-1\n", "has 'n/a' for x"),
    ],
    ids=range(5),
)
def test_damaged_labels_or_points_are_refused(tmp_path, text, cause):
    (tmp_path / "x.csv").write_text(text)
    with pytest.raises(E2EError, match=f"': .*{cause}"):
        load(tmp_path / "x.csv")


def test_a_short_capture_is_described_as_one(tmp_path):
    np.savez(tmp_path / "x.npz", tx=X, rx=2 * X)
    assert inspect_file(str(tmp_path / "x.npz"), None)["iq_signals"] == ["tx", "rx"]
