"""Series, as spreadsheets, oscilloscopes and LabVIEW save them."""

import nptdms
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from astropy.table import Table

from gpumix.readers import read

POWER = [3.25, 1204.5, 0.125, 17.75, 2.5, 9.0]


def lines(template, comma=False):
    rows = (template.format(i=i, t=i / 500, p=p) for i, p in enumerate(POWER))
    text = "".join(f"{row}\n" for row in rows)
    return text.replace(".", ",") if comma else text


@pytest.fixture
def read_text(tmp_path):
    def read_text(text, variable=None, name="a.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return read(tmp_path / name, variable)

    return read_text


TEKTRONIX_SETTINGS = [
    "Record Length,6", "Sample Interval,2e-3", "Source,CH1", "Vertical Units,V", ",", ","
]  # fmt: skip
SAME_SERIES = {
    "bare": (lines("{p}"), None, None),
    "bare with times": (lines("{t} {p}"), None, None),
    "plain": ("time (s),power (mW)\n" + lines("{t},{p}"), 500, "mW"),
    "windows": ("\ufeffTIME_S,P\r\n\r\n" + lines("{t},{p},\r"), 500, None),
    "title and footer": ('Run 7, "cold\n\nt [s];P\n' + lines("{t};{p}") + "Mean;206\n", 500, None),
    "decimal commas": ("Zeit/s;Leistung [W]\n" + lines("{t};{p}", comma=True), 500, "W"),
    "one column of commas": ("power\n" + lines("{p}", comma=True), None, None),
    "quoted thousands": ("index,power\n" + lines('{i},"{p:,}"'), None, None),
    "row numbers": (",power\n" + lines("{i},{p}"), None, None),
    "pandas": (",0\n" + lines("{i},{p}"), None, None),
    "savetxt": ("# time (s) power (W)\n" + lines("{t:e}   {p:e}"), 500, "W"),
    "stamps": ("when,power,note\n" + lines("2024-03-15 10:00:0{i},{p},ok"), 1, None),
    "local dates": ("when\tP\n-\tW\n" + lines("15.03.2024 10:00:0{i}\t{p}"), 1, "W"),
    "picoscope": ("Frequenz\tKanal A\n(ms)\t(V)\n\n" + lines("{t}\t{p}"), 500_000, "V"),
    "rigol": ("X,CH1,Start,Increment,\nSequence,Volt,0,2e-3\n" + lines("{i},{p},"), 500, "Volt"),
    "tektronix": (
        "".join(map("{},{}\n".format, TEKTRONIX_SETTINGS, lines(",{t},{p},").split())), 500, None
    ),
}  # fmt: skip


@pytest.mark.parametrize("style", SAME_SERIES)
def test_every_style_gives_the_same_series(read_text, style):
    text, frame_rate, units = SAME_SERIES[style]
    recording = read_text(text)
    assert recording.frames.tolist() == POWER
    assert (recording.frame_rate, recording.units) == (frame_rate, units)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no columns of numbers"),
        ("time\n" + lines("{t}"), "times and indices aside"),
        ("1,5\n2,25\n7,5\n", "one number or several"),
        ("i;p\n0;1,234\n1;5,678\n", "decimals or thousands"),
        ("i;p\n0;1.234\n1;5.678\n", "decimals or thousands"),
        ("p\n#DIV/0!\n1.5\n2.5\n", "'#DIV/0!' on line 2 is not a number"),
        ("t;p\n0;1.5\n1;2,5\n", "'2,5' on line 3 mixes decimal marks"),
        ("t,p\n0,1.5\n1,OVER\n2,0.5\n", "'OVER' on line 3 is not a number"),
        ("t,p,q\n" + lines("{t},{p} mW,{p}"), "'3.25 mW' on line 2 is not a number"),
        ("i,p\n" + lines("{i},{p}", comma=True), "line 2 has 3 cells"),
        ("p\n1.5\n".encode("utf-16-le").decode(), "not UTF-8"),
    ],
)
def test_doubtful_text_is_refused_with_its_cause(read_text, text, cause):
    with pytest.raises(ValueError, match=f"a.csv.*{cause}"):
        read_text(text)


def test_columns_are_chosen_by_name_or_else_by_position(read_text):
    body = lines("{t},-{p},{p}")
    with pytest.raises(ValueError, match=r"from: 'A \(V\)' \(6,\), 'B \(V\)' \(6,\)$"):
        read_text("time,A (V),B (V)\n" + body)
    with pytest.raises(ValueError, match="has no 'time' to fit"):
        read_text("time,A,B\n" + body, "time")
    assert read_text("time,A (V),B (V)\n" + body, "b").frames.tolist() == POWER
    assert read_text(body, 2).frames.tolist() == POWER


def test_whole_numbers_beside_an_index_are_not_decimals(read_text):
    assert read_text("Report,\n,\nindex,counts\n1,9172\n2,35\n3,48\n").frames.tolist() == [
        9172,
        35,
        48,
    ]


def test_missing_values_keep_their_place(read_text):
    recording = read_text("t,p\n0,\n1,4.5\n2,NA\n3,1.5\n4,\n")
    np.testing.assert_array_equal(recording.frames, [np.nan, 4.5, np.nan, 1.5, np.nan])


def test_uneven_times_give_no_frame_rate(read_text):
    assert read_text("t (s),p\n0,3.5\n1,1.5\n2,4.5\n9,2.5\n").frame_rate is None


def lvm_segment(samples=6):
    return (
        f"\t\nChannels\t1\t\nSamples\t{samples}\t\nY_Unit_Label\tVolts\t\nX_Dimension\tTime\t\n"
        "Delta_X\t2,0E-3\t\n***End_of_Header***\t\t\nX_Value\tDiode\tComment\n"
    ) + lines("\t{p}", comma=True)


def test_lvm_segments_are_joined(read_text):
    start = "LabVIEW Measurement\t\nSeparator\tTab\n***End_of_Header***\t\n"
    recording = read_text(start + lvm_segment() * 2, name="a.lvm")
    assert recording.frames.tolist() == POWER * 2
    assert (recording.frame_rate, recording.units) == (500, "Volts")
    with pytest.raises(ValueError, match=r"a.lvm is truncated"):
        read_text(start + lvm_segment(samples=7), name="a.lvm")


def test_tdms(tmp_path):
    path = tmp_path / "a.tdms"
    properties = {"wf_increment": 0.002, "unit_string": "V"}
    with nptdms.TdmsWriter(path) as writer:
        for name, values in [("time", np.arange(6.0)), ("diode", np.array(POWER))]:
            writer.write_segment([nptdms.ChannelObject("rig", name, values, properties)])
    recording = read(path)
    assert recording.frames.compute().tolist() == POWER
    assert (recording.frame_rate, recording.units) == (500, "V")
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(ValueError, match=r"a.tdms is truncated"):
        read(path)


def test_the_time_beside_a_series_gives_its_rate_and_is_not_fitted(tmp_path):
    times = np.arange(6) / 500
    stamps = pd.date_range("2024-03-15", periods=6, freq="2ms")
    np.savez(tmp_path / "a.npz", time_s=times, power=POWER)
    Table({"TIME": times, "P": POWER}, units={"TIME": "s"}).write(tmp_path / "a.fits")
    for data in [
        tmp_path / "a.npz",
        tmp_path / "a.fits",
        pd.DataFrame({"timestamp": stamps, "power": POWER}),
        xr.DataArray(POWER, {"time": stamps}),
    ]:
        recording = read(data)
        assert np.asarray(recording.frames).tolist() == POWER
        assert recording.frame_rate == 500
