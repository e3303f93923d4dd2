"""The cluster clients of redis-py and ioredis, through a reshard and the loss of a master.

Both work in rounds. In each they check that every key has the number of the last round, and
give it the next. The rounds of ioredis are in bullmq/cluster.ts.
"""

import os
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
import redis
from conftest import HOST, Start, eventually, free_port
from redis.backoff import ConstantBackoff
from redis.retry import Retry

# The first four tags are in slots below 30, which are the ones that move.
TAGS = ["k596", "k10372", "k11979", "k7180", "a", "b", "c", "d"]
KEYS = [f"py:{{{tag}}}:{index}" for tag in TAGS for index in range(10)]

Nodes = dict[int, subprocess.Popen[bytes]]


def tool(*args: str) -> subprocess.Popen[bytes]:
    program = Path(os.environ["CINNABAR_REDIS"], "bin", "redis-cli")
    return subprocess.Popen([program, "--cluster-yes", "--cluster", *args])


def ask(port: int, command: str) -> str:
    with redis.Redis(HOST, port, decode_responses=True) as client:
        return str(client.execute_command(*command.split()))


@pytest.fixture
def nodes(start: Start) -> Nodes:
    """Three masters and a replica of each, by port. The first has the lowest slots."""
    config = "cluster-enabled yes\ncluster-node-timeout 3000\ncluster-port"
    started: Nodes = {}
    for _ in range(6):
        port, started[port] = start(f"{config} {free_port()}")
        eventually(lambda it=port: ask(it, "PING"))
    addresses = [f"{HOST}:{port}" for port in started]
    assert tool("create", *addresses, "--cluster-replicas", "1").wait() == 0
    for port in started:
        eventually(lambda it=port: "cluster_state:ok" in ask(it, "CLUSTER INFO"))
    return started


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
    retry = Retry(ConstantBackoff(0.1), 1200)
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
        options = f"--cluster-from {source} --cluster-to {target} --cluster-slots 30"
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
