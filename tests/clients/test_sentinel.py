"""redis-py's Sentinel client follows a failover."""

from conftest import HOST, Start, eventually
from redis.sentinel import Sentinel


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
