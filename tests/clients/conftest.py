"""Starts the server that CINNABAR_SERVER names, on a free loopback port."""

import os
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest


@pytest.fixture
def port(tmp_path: Path) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        free: int = probe.getsockname()[1]
    server = Path(os.environ["CINNABAR_SERVER"]).resolve()
    command = [str(server), "--port", str(free), "--bind", "127.0.0.1"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        assert any(b"Ready to accept connections" in line for line in process.stdout)
        yield free
        process.terminate()
    assert process.returncode == 0
