from tests.support.redis_servers import RedisCluster
from tests.support.waiting import eventually
from webapp.orders.timers import Trigger
from webapp.redis import outage
from webapp.redis.outage import Outage


def test_one_full_shard_is_logged_once_while_the_others_take_their_timers(stack, instance, caplog):
    cluster = stack.enter_context(RedisCluster())
    shop = instance(cluster.url, triggers=[Trigger.EXPIRY_EVENT]).hearing()
    servers = {server.address: server.client for server in cluster.nodes}
    full, roomy, _ = shop.link.primaries()
    full_server, roomy_server = (servers[str(node.server_address)] for node in (full, roomy))
    full_server.config_set("maxmemory", 1)

    for turn in "abc":
        refused, taken = (shop.link.key_on(node, "pay", turn).decode() for node in (full, roomy))
        shop.arm([refused.removeprefix("orderwatch:pay:")], 900)
        eventually(lambda: "Timers cannot be written" in caplog.text)
        shop.arm([taken.removeprefix("orderwatch:pay:")], 900)
        eventually(lambda taken=taken: roomy_server.exists(taken))

    assert caplog.text.count("Timers cannot be written") == 1


def test_only_a_fault_that_returns_after_a_calm_spell_is_logged_again(monkeypatch, caplog):
    writing = Outage("No writing")
    writing.met("first")
    writing.over()
    writing.met("straight after")
    monkeypatch.setattr(outage, "CALM_SECONDS", 0)
    writing.met("with no success between")
    writing.over()
    writing.met("after a calm")

    assert caplog.messages == ["No writing: first", "No writing: after a calm"]
