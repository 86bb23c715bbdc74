import pytest
from redis.crc import key_slot

from tests.support.redis_servers import Certificate, RedisCluster, RedisSentinel
from tests.support.time_limits import shipped_time_limits
from tests.support.waiting import eventually
from webapp.orders.timers import Trigger
from webapp.redis import link
from webapp.redis.broadcast import Broadcast
from webapp.redis.rate_limit import RateLimit
from webapp.timers.expiry import diagnose


@pytest.fixture(autouse=True)
def frequent_surveys(monkeypatch):
    monkeypatch.setattr(link, "SURVEY_SECONDS", 0.1)


def follow(shop, servers):
    def primaries():
        return {node.address for node in shop.health().nodes if node.primary and node.events_arrive}

    eventually(lambda: primaries() == {node.address for node in servers})


def assert_everything_works(shop, other, stack):
    for node in shop.link.primaries():
        number = shop.link.key_on(node, "pay").decode().rpartition(":")[2]
        assert any(shop.trigger_of(number) is Trigger.EXPIRY_EVENT for _ in range(20))

    ringer, hearer, heard = Broadcast(shop.link), Broadcast(other.link), []
    hearer.listen("orders", lambda: heard.append(1))
    for broadcast in (ringer, hearer):
        stack.callback(broadcast.stop)
        broadcast.start()
    eventually(lambda: ringer.send("orders") or heard)

    account = f"account-{shop.now()}"
    assert [RateLimit(one.link, account, 0.001, lambda: 1).take(1) for one in (shop, other)] == [1, 0]


def keys_on(servers):
    return sum(len(node.client.keys("orderwatch:pay:far-*")) for node in servers)


def test_a_cluster_is_heard_on_every_node_through_failovers_and_growth(
    stack, instance, connect, documented_acl
):
    cluster = stack.enter_context(RedisCluster(password="secret"))
    for node in cluster.nodes:
        node.add_user("orderwatch", "limited", documented_acl)
    limited = cluster.url.replace(":secret@", "orderwatch:limited@")
    shop, other = instance(limited), instance(cluster.url)
    far = [f"far-{n}" for n in range(300)]
    shop.store(far, 600)
    other.store(far, 600)
    follow(shop, cluster.primaries())
    eventually(lambda: keys_on(cluster.primaries()) == 300 and len(shop.health().nodes) == 6)
    assert diagnose(connect(cluster.url)).events_arrive
    assert_everything_works(shop, other, stack)

    cluster.primaries()[1].flush()
    eventually(lambda: keys_on(cluster.primaries()) == 300)

    cluster.fail_over(cluster.nodes[1])
    cluster.fail_over(cluster.nodes[0], crash=True)
    for one in (shop, other):
        follow(one, cluster.primaries())
    assert_everything_works(shop, other, stack)

    shop.alarms.stop()  # the new node does not know its user
    newcomer = cluster.add_primary(key_slot(b"orderwatch:pay:new"))
    other.store(["new"], 600)
    other.arm(["new"], 600)
    eventually(lambda: newcomer.client.keys("orderwatch:pay:new"))
    follow(other, cluster.primaries())


@shipped_time_limits
def test_sentinel_is_followed_over_tls_through_a_failover_and_lost_members(stack, tmp_path, instance):
    group = stack.enter_context(RedisSentinel("secret", "other-secret", Certificate(tmp_path)))
    shop, other = instance(group.url), instance(group.url)
    follow(shop, [group.primary()])
    assert_everything_works(shop, other, stack)
    for one in (shop, other):
        one.store(["far-never-replicated"], 600)

    old = group.fail_over()

    for one in (shop, other):
        follow(one, [group.primary()])
    assert_everything_works(shop, other, stack)
    eventually(lambda: keys_on([group.primary()]) == 1)

    old.stop()
    group.sentinels[1].freeze()
    eventually(lambda: any(not node.reachable for node in shop.health().nodes))
    assert shop.health().problem is None
    assert_everything_works(shop, other, stack)


def test_a_key_whose_slot_is_being_moved_is_written_at_its_new_home(stack, instance, documented_acl):
    cluster = stack.enter_context(RedisCluster())
    slot = key_slot(b"orderwatch:pay:moving")
    source, target = cluster.nodes[slot * 3 // 16384], cluster.nodes[(slot * 3 // 16384 + 1) % 3]
    for node in cluster.nodes:
        node.add_user("orderwatch", "limited", documented_acl)
    target.client.execute_command("CLUSTER", "SETSLOT", slot, "IMPORTING", source.id)
    source.client.execute_command("CLUSTER", "SETSLOT", slot, "MIGRATING", target.id)

    instance(cluster.url.replace("//", "//orderwatch:limited@")).arm(["moving"], 600)

    eventually(lambda: target.client.keys("orderwatch:pay:moving"))
