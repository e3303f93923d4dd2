"""Our own /metrics, read by Prometheus's parser, and the Prometheus Redis exporter.

CINNABAR_EXPORTER names the exporter's program. Without it, that test is skipped.
"""

import os
import subprocess
import urllib.request
from pathlib import Path

import pytest
import redis
from conftest import HOST, Start, eventually, free_port
from prometheus_client.parser import text_string_to_metric_families

# A name, and then its labels as "name=value" in order of name.
Series = tuple[str, ...]

# The exporter makes these of the fields that docs/monitoring.md lists as absent.
ABSENT = (
    "allocator_active",
    "allocator_muzzy",
    "allocator_rss",
    "configured_hz",
    "cow_size",
    "eventloop",
    "expired_stale",
    "io_thread",
    "main_thread",
    "mem_cluster",
    "module",
    "payload_sanitizations",
    "slave_expires_tracked",
    "unexpected_error",
)


def scrape(port: int, path: str = "/metrics") -> dict[Series, float]:
    """Gives nothing while nobody listens."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(f"http://{HOST}:{port}{path}", timeout=60) as response:
            text = response.read().decode()
    except OSError:
        return {}
    families = text_string_to_metric_families(text)
    samples = [sample for family in families for sample in family.samples]
    series = {
        (it.name, *(f"{k}={v}" for k, v in sorted(it.labels.items()))): it.value
        for it in samples
    }
    assert len(series) == len(samples)
    return series


def start_watched(start: Start, config: str, *flags: str) -> tuple[int, int]:
    """Gives the port for clients, and the one for metrics."""
    http = free_port()
    port, _ = start(f"metrics-address {HOST}:{http}\n{config}", *flags)
    eventually(lambda: scrape(http))
    return port, http


def work(client: redis.Redis) -> None:
    eventually(lambda: client.set("private-key", "private-value", ex=1000))
    client.rpush("list", "a")
    client.get("missing")
    with pytest.raises(redis.ResponseError):
        client.eval("return redis.error_reply(KEYS[1] .. ' failed')", 1, "private-key")


def test_metrics_count_commands_and_show_no_key_or_secret(start: Start) -> None:
    port, http = start_watched(start, "requirepass private-word")
    work(redis.Redis(HOST, port, password="private-word"))
    found = scrape(http)
    assert "private" not in repr(found)
    assert found["cinnabar_keys", "db=0"] == 2
    assert found["cinnabar_keys_with_deadline", "db=0"] == 1
    assert found["cinnabar_errors_total", "code=other"] == 1
    assert found[("cinnabar_aof_last_write_ok",)] == found[("cinnabar_ready",)] == 1
    assert found["cinnabar_command_calls_total", "command=rpush"] == 1
    bucket = ("cinnabar_command_duration_seconds_bucket", "command=rpush")
    counts = [count for series, count in found.items() if series[:2] == bucket]
    assert counts == sorted(counts) and found[(*bucket, "le=+Inf")] == 1


def test_metrics_follow_a_group_under_sentinel(start: Start) -> None:
    master, master_http = start_watched(start, "")
    replica, replica_http = start_watched(start, f"replicaof {HOST} {master}")
    eventually(lambda: scrape(replica_http)[("cinnabar_master_link_up",)])
    config = f"sentinel monitor cache {HOST} {master} 1"
    _, sentinel_http = start_watched(start, config, "--sentinel")

    label = f"replica={HOST}:{replica}"
    eventually(lambda: scrape(master_http).get(("cinnabar_in_sync_member", label)))
    eventually(lambda: scrape(master_http)[("cinnabar_replication_lossless",)])
    eventually(lambda: scrape(master_http)["cinnabar_replica_lag_bytes", label] == 0)
    found = scrape(sentinel_http)
    assert found["cinnabar_sentinel_master_up", "master=cache"] == 1
    assert found["cinnabar_sentinel_master_replicas", "master=cache"] == 1


def test_a_cluster_node_is_ready_once_its_cluster_is_up(start: Start) -> None:
    port, http = start_watched(
        start, f"cluster-enabled yes\ncluster-port {free_port()}"
    )
    found = scrape(http)
    assert found[("cinnabar_cluster_up",)] == found[("cinnabar_ready",)] == 0
    client = redis.Redis(HOST, port)
    eventually(lambda: client.execute_command("CLUSTER ADDSLOTSRANGE 0 16383"))
    eventually(lambda: scrape(http)[("cinnabar_ready",)])
    assert scrape(http)[("cinnabar_cluster_slots_assigned",)] == 16384


@pytest.mark.skipif("CINNABAR_EXPORTER" not in os.environ, reason="no exporter")
def test_the_redis_exporter_gives_what_it_gives_for_redis(
    start: Start, tmp_path: Path
) -> None:
    ours, real, http = start("appendonly no")[0], free_port(), free_port()
    server = Path(os.environ["CINNABAR_REDIS"], "bin", "redis-server")
    commands = [
        [str(server), "--bind", HOST, "--port", str(real)],
        [
            str(Path(os.environ["CINNABAR_EXPORTER"]).resolve()),
            f"-web.listen-address={HOST}:{http}",
            f"-redis.addr={HOST}:{ours}",
            "-redis-only-metrics",
            "-export-client-list",
            "-check-keys=list",
        ],
    ]
    processes = [subprocess.Popen(command, cwd=tmp_path) for command in commands]
    try:
        eventually(lambda: scrape(http))
        pages = []
        for port in (ours, real):
            work(redis.Redis(HOST, port))
            pages.append(scrape(http, f"/scrape?target={HOST}:{port}"))
    finally:
        for process in processes:
            process.kill()
            process.wait()
    for page in pages:
        assert page[("redis_up",)] == 1
        assert page["redis_exporter_last_scrape_error", "err="] == 0
        assert page["redis_db_keys", "db=db0"] == 2
        assert page["redis_key_size", "db=db0", "key=list"] == 1
        assert page["redis_commands_total", "cmd=rpush"] == 1
    our_names, real_names = ({series[0] for series in page} for page in pages)
    missing = real_names - our_names
    assert [name for name in missing if not any(it in name for it in ABSENT)] == []
