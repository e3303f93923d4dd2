"""The cluster clients of redis-py and ioredis, through a reshard and the loss of a master.

Both work in rounds. In each they check that every key has the number of the last round, and
give it the next. The rounds of ioredis are in bullmq/cluster.ts.
"""

import os
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest
import redis
from redis.backoff import ConstantBackoff
from redis.retry import Retry

HOST = "127.0.0.1"
PATIENCE_SECONDS = 120
# The first four tags are in slots below 100, which are the ones that move.
TAGS = ["k596", "k9400", "k20176", "k17955", "a", "b", "c", "d"]
KEYS = [f"py:{{{tag}}}:{index}" for tag in TAGS for index in range(10)]

Nodes = dict[int, subprocess.Popen[bytes]]


def tool(*args: str) -> subprocess.Popen[bytes]:
    program = Path(os.environ["CINNABAR_REDIS"], "bin", "redis-cli")
    return subprocess.Popen([program, "--cluster-yes", "--cluster", *args])


def ask(port: int, command: str) -> str:
    with redis.Redis(HOST, port, decode_responses=True) as client:
        return str(client.execute_command(*command.split()))


def wait_until(holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def nodes(tmp_path: Path) -> Iterator[Nodes]:
    """Three masters and a replica of each, by port. The first has the lowest slots."""
    with ExitStack() as probes:
        free = [
            probes.enter_context(socket.create_server((HOST, 0))).getsockname()[1]
            for _ in range(12)
        ]
    server = Path(os.environ["CINNABAR_SERVER"]).resolve()
    started: Nodes = {}
    with ExitStack() as stack:
        for port, bus_port in zip(free[:6], free[6:], strict=True):
            folder = tmp_path / str(port)
            folder.mkdir()
            options = (
                f"--bind {HOST} --port {port} --cluster-port {bus_port} --logfile log "
                "--cluster-enabled yes --cluster-node-timeout 3000"
            )
            process = subprocess.Popen([server, *options.split()], cwd=folder)
            started[port] = stack.enter_context(process)
            stack.callback(process.kill)
            log = folder / "log"
            wait_until(lambda log=log: log.exists() and "Ready to" in log.read_text())
        addresses = [f"{HOST}:{port}" for port in started]
        assert tool("create", *addresses, "--cluster-replicas", "1").wait() == 0
        wait_until(
            lambda: all(
                "cluster_state:ok" in ask(port, "CLUSTER INFO") for port in started
            )
        )
        yield started


def play_round(client: redis.RedisCluster, number: int) -> None:
    last = str(number - 1) if number > 1 else None
    for key in KEYS:
        assert client.get(key) == last, key
        client.set(key, number)
    with client.pipeline() as pipeline:
        for key in KEYS:
            pipeline.get(key)
        assert pipeline.execute() == [str(number)] * len(KEYS)


def test_values_are_right_throughout(nodes: Nodes) -> None:
    first, second, *_ = nodes
    retry = Retry(ConstantBackoff(0.1), PATIENCE_SECONDS * 10)
    client = redis.RedisCluster(HOST, second, decode_responses=True, retry=retry)
    program = Path(__file__).parent / "bullmq" / "build" / "cluster.js"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with ExitStack() as stack:
        ioredis = subprocess.Popen(["node", program, str(second), *TAGS], **pipes)
        stack.enter_context(ioredis)
        stack.callback(ioredis.kill)
        rounds = iter(range(1, 1_000_000))

        def play() -> None:
            assert ioredis.stdin is not None and ioredis.stdout is not None
            number = next(rounds)
            ioredis.stdin.write(b"%d\n" % number)
            play_round(client, number)
            assert ioredis.stdout.readline() == b"done\n"

        play()
        source, target = (ask(port, "CLUSTER MYID") for port in (first, second))
        options = f"--cluster-from {source} --cluster-to {target} --cluster-slots 100"
        options += " --cluster-pipeline 1"
        reshard = tool("reshard", f"{HOST}:{first}", *options.split())
        stack.callback(reshard.kill)
        while reshard.poll() is None:
            play()
        assert reshard.returncode == 0
        play()
        assert ask(second, "CLUSTER COUNTKEYSINSLOT 0") == "20"

        # WAIT counts from the connection's own last write.
        with redis.Redis(HOST, second) as master:
            master.set("{k596}", "last")
            assert master.wait(1, 0) == 1
        nodes[second].kill()
        play()
        play()
