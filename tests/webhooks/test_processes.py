import itertools
from collections import defaultdict
from contextlib import closing

from gevent.event import Event

from tests.support.api import Api
from tests.support.processes import Instance, run
from tests.support.waiting import eventually
from webapp.settings import Settings
from webapp.store.database import Database
from webapp.webhooks import endpoints


def last_error(database):
    with database.read() as tx:
        return endpoints.get(tx, 1).last_error or ""


def test_no_event_is_lost_over_a_kill_and_a_receiver_outage(tmp_path, database_url, receiver):
    arrivals, never = itertools.count(), Event()
    receiver.answer = lambda request: 200 if next(arrivals) < 150 else never.wait()
    with Instance(tmp_path, database_url=database_url) as instance:
        receiver.secret = run(tmp_path, "webhook", "add", receiver.url, **instance.settings).stdout.strip()
        api = Api(instance.url, instance.add_key())
        numbers = api.place_many([api.new_order(timeout_seconds=0.2) for _ in range(200)])
        eventually(lambda: len(receiver.requests) > 150 and api.stats()["orders"]["closed"] == 200)

        instance.kill()  # with deliveries on their way
        receiver.stop()
        receiver.answer = lambda request: 200
        instance.start()
        with closing(Database(Settings(database_url=database_url).database)) as database:
            eventually(lambda: "refused" in last_error(database), 60, every=0.1)
        receiver.start()

        eventually(lambda: len({event["id"] for event in receiver.accepted()}) == 400, 60, every=0.1)
    receiver.verify_all()
    by_order = defaultdict(list)
    for event in receiver.accepted():
        by_order[event["data"]["number"]].append(event["type"])
    without_repeats = {number: [t for t, _ in itertools.groupby(types)] for number, types in by_order.items()}
    assert without_repeats == {number: ["order.created", "order.closed"] for number in numbers}
    assert len({request.headers["webhook-id"] for request in receiver.requests}) == 400
