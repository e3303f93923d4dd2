"""redis-cli and redis-benchmark, from the Redis install that CINNABAR_REDIS names."""

import os
import re
import subprocess
from pathlib import Path

import redis
from conftest import HOST


def run(tool: str, port: int, *args: str, stdin: str = "") -> str:
    program = Path(os.environ["CINNABAR_REDIS"], "bin", tool)
    command = [str(program), "-h", "127.0.0.1", "-p", str(port), *args]
    done = subprocess.run(
        command, input=stdin, capture_output=True, text=True, check=True, timeout=120
    )
    return done.stdout + done.stderr


def test_redis_cli_pipes_and_scans(port: int) -> None:
    commands = "".join(f"SET key:{number} {number}\r\n" for number in range(5000))
    assert "errors: 0, replies: 5000" in run(
        "redis-cli", port, "--pipe", stdin=commands
    )
    assert len(set(run("redis-cli", port, "--scan").split())) == 5000
    assert run("redis-cli", port, "-3", "GET", "key:42") == "42\n"


def fill(port: int) -> None:
    """Stores a small and a large key of each type, which are named for it."""
    with redis.Redis(HOST, port) as client:
        for size, count in (("small", 2), ("large", 300)):
            words = [f"word{number}" for number in range(count)]
            client.set(f"{size}-string", "x" * count)
            client.rpush(f"{size}-list", *words)
            client.sadd(f"{size}-set", *words)
            client.zadd(f"{size}-zset", dict.fromkeys(words, 1))
            client.hset(f"{size}-hash", mapping=dict.fromkeys(words, "v"))
            for word in words:
                client.xadd(f"{size}-stream", {"word": word})


def test_redis_cli_finds_the_biggest_keys_by_length_and_by_memory(port: int) -> None:
    fill(port)
    biggest = re.compile(r'^Biggest +(\w+) found "([\w-]+)" has (\d+) ', re.MULTILINE)
    kinds = ["hash", "list", "set", "stream", "string", "zset"]
    found = sorted(biggest.findall(run("redis-cli", port, "--bigkeys")))
    assert found == [(kind, f"large-{kind}", "300") for kind in kinds]

    found = sorted(biggest.findall(run("redis-cli", port, "--memkeys")))
    assert [key for _, key, _ in found] == [f"large-{kind}" for kind in kinds]
    assert all(300 < int(size) < 100_000 for _, _, size in found)
    assert "large-stream" in run("redis-cli", port, "--keystats")


def test_redis_cli_finds_the_hottest_key(port: int) -> None:
    run("redis-cli", port, "CONFIG", "SET", "maxmemory-policy", "allkeys-lfu")
    run("redis-cli", port, "CONFIG", "SET", "lfu-log-factor", "0")
    run("redis-cli", port, "MSET", "cold", "1", "hot", "2", "warm", "3")
    run("redis-cli", port, "--pipe", stdin="GET hot\r\n" * 100 + "GET warm\r\n" * 30)
    summary = run("redis-cli", port, "--hotkeys").split("summary")[1]
    assert re.findall(r'keyname: "(\w+)"', summary) == ["hot", "warm", "cold"]


def test_redis_cli_shows_rolling_statistics(port: int) -> None:
    fill(port)
    program = Path(os.environ["CINNABAR_REDIS"], "bin", "redis-cli")
    # It never ends, and fills a buffer before it writes to a pipe.
    command = [str(program), "-h", HOST, "-p", str(port), "--stat", "-i", "0.01"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        lines = [process.stdout.readline() for _ in range(4)]
        process.kill()
    # Keys, memory, clients, blocked clients, requests, new requests and connections.
    assert re.fullmatch(r"12 +[\d.]+[KM] +[12] +0 +\d{3} \(\+[12]\) +2\s*", lines[3])


def test_redis_benchmark_runs_its_whole_suite(port: int) -> None:
    report = run("redis-benchmark", port, "-n", "800", "-c", "4", "-P", "4", "--csv")
    assert '"SET"' in report and '"LRANGE_600' in report and '"XADD"' in report
    assert "WARNING" not in report and "Error" not in report
    assert int(run("redis-cli", port, "GET", "counter:__rand_int__")) >= 800
