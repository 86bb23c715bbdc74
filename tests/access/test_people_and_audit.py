import gevent
import pytest

from webapp.access import audit, users
from webapp.access.roles import Role
from webapp.orders.model import Actor
from webapp.refusals import Refusal

ADA = Actor("user:ada")


def add(shop, **roles):
    for name, role in roles.items():
        shop.database.write(lambda tx, name=name, role=role: users.add(tx, ADA, name, Role(role), "unused"))


def test_the_last_admin_stays(shop):
    add(shop, ada="admin", bo="agent")
    with pytest.raises(Refusal, match="last admin"):
        shop.database.write(lambda tx: users.set_role(tx, ADA, "ADA", Role.VIEWER))

    shop.database.write(lambda tx: users.set_role(tx, ADA, "bo", Role.ADMIN))

    def remove(name):
        def work(tx):
            users.remove(tx, ADA, name)
            gevent.sleep(0.05)  # uncommitted while the other one looks

        try:
            shop.database.write(work)
        except Refusal as refusal:
            return refusal.code
        return "removed"

    both = gevent.joinall([gevent.spawn(remove, name) for name in ("ada", "bo")], raise_error=True)
    assert sorted(each.value for each in both) == ["last_admin", "removed"]


def test_the_log_pages_through_access_changes_and_staff_actions_but_not_the_shops(shop):
    the_shop, agent = shop.as_role("shop"), shop.as_role("agent")
    first, second = shop.place(), the_shop.place()
    the_shop.act(second, "extend", seconds=5)
    agent.act(first, "close")
    add(shop, bo="viewer")
    shop.act(first, "reopen")

    seen, place = [], audit.Place()
    with shop.database.read() as tx:
        while page := audit.page(tx, place, 2):
            seen, place = seen + [(entry.actor.name, entry.action) for entry, _ in page], page[-1][1]

    newest = [("admin", "order.reopened"), ("ada", "user.added"), ("agent", "order.closed")]
    assert seen == newest + [("test", "key.added")] * 3
