"""Starts the server that CINNABAR_SERVER names, on a free loopback port."""

import os
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from redis.exceptions import RedisError

HOST = "127.0.0.1"

Start = Callable[..., tuple[int, subprocess.Popen[bytes]]]


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])


@pytest.fixture
def start(tmp_path: Path) -> Iterator[Start]:
    """Gives a function that starts a server from the text of a config, and flags."""
    server = Path(os.environ["CINNABAR_SERVER"]).resolve()
    processes: list[subprocess.Popen[bytes]] = []

    def start_one(config: str, *flags: str) -> tuple[int, subprocess.Popen[bytes]]:
        port = free_port()
        folder = tmp_path / str(len(processes))
        folder.mkdir()
        (folder / "conf").write_text(f"bind {HOST}\nport {port}\n{config}\n")
        processes.append(subprocess.Popen([server, "conf", *flags], cwd=folder))
        return port, processes[-1]

    yield start_one
    for process in processes:
        process.kill()
        process.wait()


def eventually(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 90
    while True:
        try:
            if condition():
                return
        except RedisError:
            pass
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def port(tmp_path: Path) -> Iterator[int]:
    free = free_port()
    server = Path(os.environ["CINNABAR_SERVER"]).resolve()
    command = [str(server), "--port", str(free), "--bind", "127.0.0.1"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        assert any(b"Ready to accept connections" in line for line in process.stdout)
        yield free
        process.terminate()
    assert process.returncode == 0
