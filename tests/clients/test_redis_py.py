"""redis-py, used as an application would, in both protocols."""

from collections.abc import Iterator

import pytest
import redis


@pytest.fixture(params=[2, 3])
def client(port: int, request: pytest.FixtureRequest) -> Iterator[redis.Redis]:
    options = {"protocol": request.param, "db": 2, "client_name": "app"}
    with redis.Redis("127.0.0.1", port, decode_responses=True, **options) as client:
        yield client


def test_the_handshake_is_remembered(client: redis.Redis) -> None:
    info = client.client_info()
    assert (info["name"], info["db"]) == ("app", 2)
    assert info["lib-name"].startswith("redis-py")
    assert client.info()["redis_version"] == "8.8.0"
    assert client.config_get("databases") == {"databases": "16"}
    assert client.command()["mset"]["step_count"] == 2


def test_strings_keys_and_pipelines(client: redis.Redis) -> None:
    pipeline = client.pipeline(transaction=False)
    for number in range(1000):
        pipeline.set(f"key:{number}", number, ex=1000)
    assert all(pipeline.execute())
    assert client.mget("key:7", "missing") == ["7", None]
    assert 0 < client.ttl("key:7") <= 1000
    assert len(set(client.scan_iter("key:1*"))) == 111
    assert client.info("keyspace")["db2"]["expires"] == 1000
    client.incrbyfloat("sum", 0.1)
    assert client.incrbyfloat("sum", 0.2) == 0.3


def test_collections(client: redis.Redis) -> None:
    client.hset("user", mapping={"name": "ada", "visits": 1})
    assert client.hgetall("user") == {"name": "ada", "visits": "1"}
    client.rpush("queue", "a", "b")
    assert client.lpop("queue") == "a"
    client.zadd("board", {"ada": 1.5, "bob": 3})
    best = client.zrevrange("board", 0, 0, withscores=True)
    assert [tuple(pair) for pair in best] == [("bob", 3.0)]
    entry = client.xadd("events", {"kind": "login"})
    assert client.xrange("events") == [(entry, {"kind": "login"})]
    with pytest.raises(redis.ResponseError, match="WRONGTYPE"):
        client.get("user")


def test_a_password_is_asked_for(client: redis.Redis, port: int) -> None:
    client.config_set("requirepass", "secret")
    with pytest.raises(redis.AuthenticationError):
        redis.Redis("127.0.0.1", port, retry=None).ping()
    assert redis.Redis("127.0.0.1", port, password="secret").ping()
