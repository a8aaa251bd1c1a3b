import json
import subprocess
import sys
from xml.etree import ElementTree


def run_chart(root, folder, device, *options):
    times = {"build/uniform/1M": 0.2575, "rays/igea": 3.58, "copy": 1}
    rows = [{"name": name, "ms": ms} for name, ms in times.items()]
    (folder / "times.json").write_text(json.dumps({"device": device, "rows": rows}))
    command = [sys.executable, root / "bench/chart.py", "times.json", *options]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_a_win_and_a_loss(root, tmp_path):
    lines = run_chart(root, tmp_path, "NVIDIA H200").stdout.splitlines()
    assert [line.split("|")[-2].strip() for line in lines[2:]] == ["2.0", "0.50", ""]
    run_chart(root, tmp_path, "NVIDIA H200", "-o", "chart.svg")
    win, loss = ElementTree.parse(tmp_path / "chart.svg").iterfind(".//{*}rect")
    assert win.get("width") == loss.get("width")
    assert float(loss.get("x")) + float(loss.get("width")) == float(win.get("x"))


def test_another_card_is_refused(root, tmp_path):
    result = run_chart(root, tmp_path, "CPU, 2 threads", "-o", "chart.svg")
    assert result.returncode == 1
    assert "rivals' times are from" in result.stderr
