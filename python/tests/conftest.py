import importlib.util
import os
import shutil
import subprocess
import sys
import sysconfig
import textwrap
from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest

import mortree

# JAX would otherwise take most of the GPU before the other frameworks have had any.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

ON_GPU = ["torch-gpu", "cupy-gpu", "jax-gpu"]
ALL = ["numpy-cpu", "torch-cpu", "jax-cpu", *ON_GPU]


@dataclass
class Framework:
    name: str
    is_gpu: bool
    module: object
    place: object

    def array(self, values):
        values = np.array(values, order="C")
        if self.name == "torch":
            return self.module.tensor(values, device=self.place)
        if self.name == "jax":
            return self.module.device_put(values, self.place)
        if self.name == "cupy":
            with self.place:
                return self.module.asarray(values)
        return values

    def numpy(self, array):
        """Also checks that the array is this framework's, on its device."""
        if self.name == "torch":
            assert array.device == self.place
            return array.cpu().numpy()
        if self.name == "jax":
            assert array.devices() == {self.place}
            return np.asarray(array)
        if self.name == "cupy":
            assert array.device == self.place
            return array.get()
        assert isinstance(array, np.ndarray)
        return array


@cache
def framework_named(label):
    """On the last GPU, which is not the current one if there are several."""
    name, device = label.split("-")
    is_gpu = device == "gpu"
    if is_gpu and not mortree.cuda_available():
        pytest.skip("no GPU")
    if importlib.util.find_spec(name) is None:
        pytest.skip(f"no {name}")
    module = importlib.import_module(name)
    place = None
    if name == "torch":
        if is_gpu and not module.cuda.is_available():
            pytest.skip("this torch has no CUDA")
        last = module.cuda.device_count() - 1
        place = module.device("cuda", last) if is_gpu else module.device("cpu")
    elif name == "cupy":
        place = module.cuda.Device(module.cuda.runtime.getDeviceCount() - 1)
    elif name == "jax":
        if is_gpu and module.default_backend() != "gpu":
            pytest.skip("this jax has no CUDA")
        module.config.update("jax_enable_x64", True)
        place = module.local_devices(backend=device)[-1]
    return Framework(name, is_gpu, module, place)


@pytest.fixture(params=ALL)
def fw(request):
    return framework_named(request.param)


@pytest.fixture(params=ON_GPU)
def gpu(request):
    return framework_named(request.param)


@pytest.fixture(params=["torch-cpu", "torch-gpu"])
def torch_fw(request):
    return framework_named(request.param)


@pytest.fixture(params=["jax-cpu", "jax-gpu"])
def jax_fw(request):
    fw = framework_named(request.param)
    with fw.module.default_device(fw.place):
        yield fw


@pytest.fixture
def framework():
    return framework_named


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def root(request):
    return request.path.parents[2]


@pytest.fixture
def command():
    installed = shutil.which("mortree", path=sysconfig.get_path("scripts"))
    return os.environ.get("MORTREE_COMMAND") or installed or pytest.skip("no command")


@pytest.fixture
def run_python():
    """Runs a program in a process of its own, which must end cleanly, and gives what it printed."""

    def run(*parts, **environment):
        source = "\n".join(map(textwrap.dedent, parts))
        # scikit-learn sets these once any test has imported it.
        inherited = {name: text for name, text in os.environ.items() if not name.startswith("KMP_")}
        ended = subprocess.run(
            [sys.executable, "-c", source],
            env=inherited | {"OMP_NUM_THREADS": "2"} | environment,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert ended.returncode == 0, ended.stderr
        return ended.stdout.strip()

    return run


@pytest.fixture
def cube():
    """[0, 1]^3, facing outward."""
    vertices = np.array([[x, y, z] for x in (0.0, 1.0) for y in (0.0, 1.0) for z in (0.0, 1.0)])
    quads = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
    return vertices, np.array([face for a, b, c, d in quads for face in ((a, b, c), (a, c, d))])
