import contextlib
import csv
import dataclasses
import http.server
import json
import os
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

import jax
import numpy as np

from gestalt_jax.data.builders import synthetic
from gestalt_jax.training import checkpoints, run_folder

ROOT = Path(__file__).parent.parent
SMALL = (
    "--config.model.embedding_size=8",
    "--config.model.hidden_size=8",
    "--config.data.glove=none",
)


def flags(overrides):
    return [f"--config.{key}={value}" for key, value in overrides.items()]


def sample_rows(count=60):
    splits = ("train", "train", "train", "validation", "test")
    return [
        {**dataclasses.asdict(synthetic.paper(1, index)), "split": splits[index // 2 % 5]}
        for index in range(count)
    ]


def write_jsonl(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def write_examples(page, folder):
    """Saves each Python example of a page of the docs under the name in its first line."""
    text = (ROOT / "docs" / page).read_text()
    for name, code in re.findall(r"```python\n# (\S+)\n(.*?)```", text, re.DOTALL):
        (folder / name).write_text(code)


def read_csv(path):
    with path.open(newline="", encoding="utf-8-sig") as stream:
        return list(csv.DictReader(stream))


def start(*arguments, devices=1, script=None, **environment):
    """The command line in a process of its own, on simulated devices."""
    environment |= {
        "GESTALT_PYTHON": sys.executable,
        "JAX_PLATFORMS": "cpu",
        "XLA_FLAGS": f"{os.environ['XLA_FLAGS']} --xla_force_host_platform_device_count={devices}",
    }
    program = [ROOT / "launch" / script] if script else [sys.executable, "-m", "gestalt_jax.main"]
    return subprocess.Popen(
        [*program, *map(str, arguments)],
        cwd=ROOT,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(process):
    try:
        printed = process.communicate(timeout=600)[0]
    finally:
        process.kill()
    assert process.returncode == 0, printed
    return printed


def kill_after_checkpoint(process, run, step):
    try:
        while not any(int(path.name) >= step for path in saved(run)):
            assert process.poll() is None, process.stdout.read()
            time.sleep(0.01)
    finally:
        process.kill()
        process.communicate(timeout=30)  # a surviving worker would hold the pipe open
    assert not (run / "results.json").exists()


def saved(run):
    return [path for path in run.glob("checkpoints/latest/*") if path.name.isdigit()]


@contextlib.contextmanager
def serve(respond, whole_request=False):
    """A loopback site. `respond(path)` gives (status, body) or (status, body, headers).

    With `whole_request`, it is also given the request's headers and body.
    """

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            sent = self.rfile.read(int(self.headers["Content-Length"] or 0))
            rest = (self.headers, sent) if whole_request else ()
            status, body, *headers = respond(self.path, *rest)
            body = body.encode() if isinstance(body, str) else body
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **dict(*headers)}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        do_HEAD = do_POST = do_GET

        def log_message(self, *arguments):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def assert_same_run(ours, theirs, tolerance):
    weights = [checkpoints.restore_best(path) for path in (ours, theirs)]
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, 0, tolerance), *weights)
    first, second = (run_folder.open_run(path).predictions("test") for path in (ours, theirs))
    assert first.ids == second.ids
    np.testing.assert_allclose(first.scores, second.scores, 0, tolerance)
