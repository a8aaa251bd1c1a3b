import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if BLOCK.search(page.read_text("utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_runs(page, tmp_path, monkeypatch, framework, request):
    """A page's blocks share their names. One that imports a framework needs it, and a GPU."""
    (tmp_path / "data").symlink_to(ROOT / "data")
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text("utf-8"), {"np": np}
    if 'np.load("nearest.npy")' in text:
        search = ["knn", "data/galaxy.xyz", "-k", "16", "-o", "nearest.npy"]
        subprocess.run([request.getfixturevalue("command"), *search], check=True)
    for block in BLOCK.finditer(text):
        try:
            for name in re.findall(r"^import (torch|cupy|jax)", block[1], re.MULTILINE):
                framework(f"{name}-gpu")
        except pytest.skip.Exception:
            compile(block[1], page, "exec")
        else:
            lines_before = "\n" * text.count("\n", 0, block.start(1))
            exec(compile(lines_before + block[1], page, "exec"), names)
