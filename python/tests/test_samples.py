"""The samples run on the GPU where there is one."""

import runpy


def figures_of(capsys):
    return [float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()]


def test_the_learned_potential_fits_its_forces_and_conserves_energy(framework, root, capsys):
    framework("torch-cpu")
    runpy.run_path(root / "samples/learned_potential.py")["main"](200)
    error, pressure, drift = figures_of(capsys)
    assert error < 0.1
    assert pressure != 0
    assert 0 < abs(drift) < 0.01


def test_the_cloud_comes_to_lie_on_the_mesh(framework, root, capsys):
    framework("torch-cpu")
    runpy.run_path(root / "samples/chamfer_fit.py")["main"](root / "data/knot.ply")
    first, *_, last = figures_of(capsys)
    assert last < first / 20
