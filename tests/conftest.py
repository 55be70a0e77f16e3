import gc
import os
import tempfile
from pathlib import Path

import pytest

# Set before anything imports JAX or the hub's client, and inherited by subprocesses.
_scratch = tempfile.TemporaryDirectory(prefix="gestalt-tests-")
os.environ["GESTALT_CACHE"] = os.environ.setdefault("GESTALT_TEST_CACHE", _scratch.name)
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", f"{os.environ['GESTALT_CACHE']}/xla")
os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.2"
# Splitting a program for many compiler threads only costs time on one core.
os.environ["XLA_FLAGS"] = (
    f"{os.environ.get('XLA_FLAGS', '')} --xla_cpu_parallel_codegen_split_count=1"
)
gc.set_threshold(100_000)  # as the command line does
_STAND_INS = str(Path(__file__).with_name("without_pytorch"))
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [_STAND_INS, os.environ.get("PYTHONPATH")]))

# With a test process on every core, the threads of XLA and BLAS would only take turns and spin.
CORES = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
if 0 < len(CORES) <= int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 0)):
    os.sched_setaffinity(0, [CORES[int(os.environ["PYTEST_XDIST_WORKER"][2:]) % len(CORES)]])


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the tests marked slow")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--all"):
        config.hook.pytest_deselected(items=[item for item in items if "slow" in item.keywords])
        items[:] = [item for item in items if "slow" not in item.keywords]


@pytest.fixture(autouse=True)
def quick_compilation(request, monkeypatch):
    """The quick tests' tiny networks spend their time compiling, and the slow ones' running."""
    import jax

    if jax.default_backend() != "cpu":  # for the tests that call a layer directly
        jax.config.update("jax_default_matmul_precision", "highest")
    is_tiny = "slow" not in request.keywords or "tiny" in request.keywords
    is_tiny &= "optimised" not in request.keywords
    jax.config.update("jax_disable_most_optimizations", is_tiny)
    monkeypatch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", str(is_tiny))  # for subprocesses


@pytest.fixture
def all_cores():
    """For a test of worker processes, which start only where there are several cores."""
    own = os.sched_getaffinity(0) if CORES else None
    if own:
        os.sched_setaffinity(0, CORES)
    yield
    if own:
        os.sched_setaffinity(0, own)


@pytest.fixture(scope="session")
def corpora():
    if "GESTALT_CORPORA" not in os.environ:
        pytest.skip("GESTALT_CORPORA does not name a folder of real corpora")
    return Path(os.environ["GESTALT_CORPORA"])


@pytest.fixture
def gestalt(capsys):
    """Runs the command line in this process, and returns what it printed."""
    from gestalt_jax.main import main

    def run(*arguments):
        status = main(list(map(str, arguments)))
        printed = capsys.readouterr()
        assert status == 0, printed.err
        return printed.out

    return run


@pytest.fixture
def refusal(capsys):
    """Runs a command that must fail with one line, and returns that line."""
    from gestalt_jax.main import main

    def run(*arguments):
        assert main(list(map(str, arguments))) == 1
        printed = capsys.readouterr().err
        assert "Traceback" not in printed
        message = printed[printed.index("error: ") :].strip()
        assert "\n" not in message
        return message

    return run


@pytest.fixture(scope="session")
def trained():
    """Trains a config once for all test processes, and returns its run."""
    from gestalt_jax import cache, load_config, open_run, train

    def run(spec, overrides=None):
        folder = cache.entry(
            "test-runs", (spec, overrides), lambda draft: train(load_config(spec, overrides), draft)
        )
        return open_run(folder)

    return run


@pytest.fixture(scope="session")
def tiny_bert():
    """A folder with a small random BERT that knows the sample's words."""
    from gestalt_jax import cache
    from tests import berts

    return cache.entry("test-bert", 1, berts.write)
