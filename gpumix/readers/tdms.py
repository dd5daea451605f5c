"""National Instruments TDMS files."""

from functools import partial
from pathlib import Path
from typing import Any

from gpumix.readers.blocks import Blocks, Region
from gpumix.readers.clock import rate_of_interval
from gpumix.readers.errors import InputError, require
from gpumix.readers.stored import Contents, Stored
from gpumix.rows import Array

SAMPLES_PER_READ = 2**22  # many, because each read parses the file's index again


def tdms_contents(path: Path) -> Contents:
    require("nptdms", "tdms", path)
    from nptdms import TdmsFile

    with path.open("rb") as file, TdmsFile.open(file) as tdms:
        if tdms.file_status.incomplete_final_segment:
            raise InputError(f"{path} is truncated: its last segment is incomplete")
        return {
            f"{group.name}/{channel.name.strip()}": _stored(path, channel)
            for group in tdms.groups()
            for channel in group.channels()
            if len(channel) and channel.dtype.kind in "iufM"
        }


def _stored(path: Path, channel: Any) -> Stored:
    properties = channel.properties
    unit = properties.get("wf_xunit_string") or "s"
    attrs = {
        "units": properties.get("unit_string"),
        "frame_rate": rate_of_interval(properties.get("wf_increment"), unit),
    }
    read = partial(_read, path, channel.group_name, channel.name)
    return Stored(Blocks(read, (len(channel),), channel.dtype, (SAMPLES_PER_READ,)), attrs=attrs)


def _read(path: Path, group: str, channel: str, region: Region) -> Array:
    from nptdms import TdmsFile

    with path.open("rb") as file, TdmsFile.open(file) as tdms:
        return tdms[group][channel][region[0]]
