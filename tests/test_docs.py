"""Every example in the manual runs, in the order in which its page gives them.

`python` and `sh` blocks are run here. `bash` blocks need a whole machine or a cluster: CI itself
runs the README's, and test_cluster.py and test_paper.py stand for the others.
"""

import re
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
import tifffile
from support.data import filmed, gammas

import gpumix
from gpumix.cli import main
from gpumix.simulation import save

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def make_the_files_that_examples_name(text):
    profile = 900 * np.exp(-np.hypot(*np.ogrid[-4:5, -4:5]) / 3)
    makers = {
        "run.zarr": lambda path: save(gpumix.simulate(height=3, width=3, length=300), path),
        "dark.tif": lambda path: tifffile.imwrite(
            path, filmed(np.zeros((20, 3, 3))), photometric="minisblack"
        ),
        "run.csv": lambda path: np.savetxt(path, gammas(5, 300), header="power", comments=""),
        "monday.tif": lambda path: tifffile.imwrite(path, filmed(profile * gammas(5, (99, 9, 9)))),
        "tuesday.tif": lambda path: tifffile.imwrite(path, filmed(profile * gammas(9, (99, 9, 9)))),
    }
    for name, make in makers.items():
        if name in text and f"-o {name}" not in text:
            make(Path(name))
    for toml in re.findall(r"```toml\n(.*?)```", text, re.DOTALL):
        Path("grid.toml").write_text(toml)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_examples_run_and_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    text, names = page.read_text(), {}
    make_the_files_that_examples_name(text)
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, names)
            continue
        for line in code.replace("\\\n", "").splitlines():
            program, *arguments = shlex.split(line, comments=True)
            assert (program, main(arguments)) == ("gpumix", 0), line
    plt.close("all")

    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
