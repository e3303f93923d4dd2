"""redis-py's Sentinel client follows a failover."""

import os
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from redis.exceptions import RedisError
from redis.sentinel import Sentinel

HOST = "127.0.0.1"

Start = Callable[..., tuple[int, subprocess.Popen[bytes]]]


@pytest.fixture
def start(tmp_path: Path) -> Iterator[Start]:
    """Gives a function that starts a server from the text of a config, and flags."""
    server = Path(os.environ["CINNABAR_SERVER"]).resolve()
    processes: list[subprocess.Popen[bytes]] = []

    def start_one(config: str, *flags: str) -> tuple[int, subprocess.Popen[bytes]]:
        with socket.create_server((HOST, 0)) as probe:
            port: int = probe.getsockname()[1]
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


def test_a_client_finds_the_new_master_by_itself(start: Start) -> None:
    old_port, old_master = start("")
    new_port, _ = start(f"replicaof {HOST} {old_port}")
    config = (
        f"sentinel monitor cache {HOST} {old_port} 2\n"
        "sentinel down-after-milliseconds cache 2000\n"
        "sentinel failover-timeout cache 10000"
    )
    addresses = [(HOST, start(config, "--sentinel")[0]) for _ in range(3)]
    sentinels = Sentinel(addresses, min_other_sentinels=2, socket_timeout=20)
    master, replica = sentinels.master_for("cache"), sentinels.slave_for("cache")

    eventually(lambda: master.set("visits", 1))
    for sentinel in sentinels.sentinels:
        eventually(lambda it=sentinel: it.sentinel_slaves("cache"))
    assert sentinels.discover_slaves("cache") == [(HOST, new_port)]
    eventually(lambda: replica.get("visits") == b"1")

    old_master.kill()
    old_master.wait()
    eventually(lambda: master.incr("visits"))
    assert master.get("visits") == b"2"
    assert master.info("server")["tcp_port"] == new_port
