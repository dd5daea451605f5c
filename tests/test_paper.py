import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[1] / "scripts" / "reproduce_paper.py"


def test_the_papers_figures_and_table_are_made(tmp_path):
    subprocess.run([sys.executable, SCRIPT, tmp_path / "paper"], check=True)
    expected = {"table1.csv", *(f"fig{number}.png" for number in range(1, 8))}
    for folder in "minimum_subtracted", "minimum_kept":
        assert {path.name for path in (tmp_path / "paper" / folder).iterdir()} == expected
