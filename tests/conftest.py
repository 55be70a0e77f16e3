import contextlib
import gc
import importlib.metadata
import os
import tempfile
from pathlib import Path
from unittest import mock

import pytest

# Set before anything imports JAX or the hub's client, and inherited by subprocesses.
_scratch = tempfile.TemporaryDirectory(prefix="gestalt-tests-")
os.environ["GESTALT_CACHE"] = os.environ.setdefault("GESTALT_TEST_CACHE", _scratch.name)
# Compiled programs are keyed by their contents, so they can be kept from one test run to the next.
_KEPT = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "gestalt_jax_tests"
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(_KEPT / "xla"))
os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.1"
# Splitting a program for many compiler threads only costs time on one core.
_XLA_FLAGS = [os.environ.get("XLA_FLAGS", ""), "--xla_cpu_parallel_codegen_split_count=1"]
# XLA's older code generator compiles a tiny network in a quarter of the time. An unknown flag ends
# the process, so it is set only for the version that is known to have it.
_HAS_OLDER_GENERATOR = importlib.metadata.version("jaxlib").startswith("0.10.")
if _HAS_OLDER_GENERATOR:
    _XLA_FLAGS.append("--xla_cpu_use_fusion_emitters=false")
os.environ["XLA_FLAGS"] = " ".join(_XLA_FLAGS)
gc.set_threshold(100_000)  # as the command line does
_STAND_INS = str(Path(__file__).with_name("without_pytorch"))
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [_STAND_INS, os.environ.get("PYTHONPATH")]))

# With a test process on every core, the threads of XLA and BLAS would only take turns and spin.
CORES = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
if 0 < len(CORES) <= int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 0)):
    os.sched_setaffinity(0, [CORES[int(os.environ["PYTEST_XDIST_WORKER"][2:]) % len(CORES)]])


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the tests marked slow")
    parser.addoption("--long", action="store_true", help="also run the long tests on real corpora")


def pytest_collection_modifyitems(config, items):
    for marker, option in (("slow", "--all"), ("long", "--long")):
        if not config.getoption(option):
            left_out = [item for item in items if item.get_closest_marker(marker)]
            config.hook.pytest_deselected(items=left_out)
            items[:] = [item for item in items if not item.get_closest_marker(marker)]


@contextlib.contextmanager
def compiled_as_in_real_use():
    """With optimisation and XLA's default code generator, which JAX has no setting to restore."""
    import jax
    from jax._src import compiler

    def with_default_generator(*arguments, make=compiler.get_compile_options, **named):
        options = make(*arguments, **named)
        if _HAS_OLDER_GENERATOR:
            default = ("xla_cpu_use_fusion_emitters", True)
            options.env_option_overrides = [*options.env_option_overrides, default]
        return options

    was_disabled = jax.config.values["jax_disable_most_optimizations"]
    jax.config.update("jax_disable_most_optimizations", False)
    try:
        with mock.patch.object(compiler, "get_compile_options", with_default_generator):
            yield
    finally:
        jax.config.update("jax_disable_most_optimizations", was_disabled)


@pytest.fixture(autouse=True)
def quick_compilation(request, monkeypatch):
    """The quick tests' tiny networks spend their time compiling, and the slow ones' running."""
    import jax

    if jax.default_backend() != "cpu":  # for the tests that call a layer directly
        jax.config.update("jax_default_matmul_precision", "highest")
    is_tiny = "slow" not in request.keywords or "tiny" in request.keywords
    jax.config.update("jax_disable_most_optimizations", is_tiny)
    monkeypatch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", str(is_tiny))  # for subprocesses
    is_optimised = "optimised" in request.keywords
    with compiled_as_in_real_use() if is_optimised else contextlib.nullcontext():
        yield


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
    """Trains a config once for all test processes, and returns its run.

    A shipped config without overrides is compiled as a user's would be.
    """
    from gestalt_jax import cache, load_config, open_run, train

    def run(spec, overrides=None):
        def build(draft):
            with contextlib.nullcontext() if overrides else compiled_as_in_real_use():
                train(load_config(spec, overrides), draft)

        return open_run(cache.entry("test-runs", (spec, overrides), build))

    return run


@pytest.fixture(scope="session")
def tiny_bert():
    """A folder with a small random BERT that knows the sample's words."""
    from gestalt_jax import cache
    from tests import berts

    return cache.entry("test-bert", 1, berts.write)
