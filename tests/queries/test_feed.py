import gevent
import psycopg
import pytest

from webapp.queries.feed import Feed

INSERT = "INSERT INTO events (type, at, actor, by_staff) VALUES (%s, 1, 'system:test', false)"


@pytest.fixture
def url(postgres):
    return postgres.new_database()


def types(page):
    return [event["type"] for event in page["events"]]


def test_pages_follow_on_and_the_end_keeps_its_place(shop):
    numbers = shop.place_many([shop.new_order() for _ in range(3)])
    viewer = shop.as_role("viewer")

    first = viewer.ok("GET", "/events", limit=2)
    second = viewer.ok("GET", "/events", after=first["next"])

    assert [event["data"]["number"] for event in first["events"] + second["events"]] == numbers
    assert viewer.ok("GET", "/events", after=second["next"]) == {"events": [], "next": second["next"]}
    for bad in ({"after": -1}, {"after": 2**63}, {"after": "x"}, {"limit": 1001}):
        viewer.ok("GET", "/events", None, 422, **bad)


def test_nobody_reads_past_an_event_that_has_yet_to_commit(open_shop, url, receiver):
    shop = open_shop(url)
    receiver.subscribe(shop)
    shop.place()
    start = shop.ok("GET", "/events")["next"]

    with psycopg.connect(url) as slow:
        slow.execute(INSERT, ["stock.counted"])
        shop.place()  # a higher id, committed first, and not held up
        assert shop.ok("GET", "/events", after=start) == {"events": [], "next": start}

    assert types(shop.ok("GET", "/events", after=start)) == ["stock.counted", "order.created"]
    assert sorted(event["id"] for event in receiver.until(3)) == [1, 2, 3]


def test_the_feed_moves_on_though_some_writer_is_always_at_work(open_shop, url):
    feed = Feed(open_shop(url).database)
    with psycopg.connect(url) as first, psycopg.connect(url) as second, psycopg.connect(url) as quick:
        first.execute(INSERT, ["rolled back"])
        quick.execute(INSERT, ["committed"])
        quick.commit()
        assert feed.horizon(0) == 0

        second.execute(INSERT, ["still open"])
        first.rollback()

        assert feed.horizon(0) == 2


def test_a_reader_gets_every_event_once_while_several_writers_commit(open_shop, url):
    shop = open_shop(url)

    def write(seed):
        with psycopg.connect(url) as connection:
            for turn in range(60):
                connection.execute(INSERT, ["stock.counted"])
                gevent.sleep((turn * seed) % 7 / 500)
                connection.commit()

    writers = [gevent.spawn(write, seed) for seed in range(1, 7)]
    writers.append(gevent.spawn(lambda: [shop.place() for _ in range(40)]))
    ids, after, finished = [], 0, False
    while not finished:
        finished = all(writer.ready() for writer in writers)
        page = shop.ok("GET", "/events", after=after, limit=1000)
        ids, after = ids + [event["id"] for event in page["events"]], page["next"]

    gevent.joinall(writers, raise_error=True)
    assert ids == list(range(1, 401))
