import sys
from datetime import timedelta

import pytest

from tests.console import scenes
from tests.support.api import Api, moment
from tests.support.processes import Instance
from tests.support.shops import account_for, new_gateway
from tests.support.waiting import eventually
from webapp.bulk import jobs, steps
from webapp.bulk import starting as actions
from webapp.bulk.jobs import Action, Outcome
from webapp.bulk.pasted import Reading
from webapp.clock import HOUR, rfc3339
from webapp.orders.model import Actor
from webapp.queries import listing, matching
from webapp.refusals import Refusal
from webapp.runtime.services import Services
from webapp.settings import Settings
from webapp.verbs import lifecycle

ADA = Actor("user:ada")


def job_of(services, job_id):
    with services.database.read() as tx:
        return jobs.get(tx, job_id)


def finished(services, job_id):
    eventually(lambda: job_of(services, job_id).finished_at, within=60)
    return job_of(services, job_id)


def preview(services, action, numbers):
    return actions.preview(services, ADA, Action(action), Reading(list(numbers)))


def run(shop, action, numbers):
    job_id = preview(shop.services, action, numbers)
    actions.start(shop.services, ADA, job_id, HOUR)
    return finished(shop.services, job_id)


def refusals(shop, job_id, outcome=Outcome.FAILED):
    with shop.database.read() as tx:
        return {item.number: item.refusal.code for item in jobs.items_of(tx, job_id, outcome, 100)}


def hours_given(order):
    given = moment(order["deadline"]) - moment(order["created_at"]) - timedelta(minutes=30)
    return given / timedelta(hours=1)


def test_a_job_reports_what_the_shop_answered(shop, receiver):
    answers = scenes.ask_at(shop, receiver)
    numbers = gone, paid, kept, silent = [shop.place() for _ in range(4)]
    answers |= {gone: {"state": "closed"}, paid: {"state": "paid"}}
    answers[kept] = {"state": "open", "deadline": rfc3339(shop.services.now() + 5 * HOUR)}

    job = run(shop, "close", numbers)

    assert job.counts == {"done": 1, "failed": 2, "waiting_for_shop": 1}
    assert refusals(shop, job.id) == {paid: "already_paid", kept: "kept_open"}
    assert refusals(shop, run(shop, "requery", [silent]).id) == {silent: "shop_unreachable"}
    answers[silent] = {"state": "closed"}
    assert run(shop, "requery", [silent]).counts == {"done": 1}
    assert shop.order(silent)["status"] == "closed"


def test_only_previewed_orders_are_touched_and_each_has_its_result(shop):
    shop.set_stock("tea", 10)
    plain, changed, paid = (shop.place(items=[{"sku": "tea", "quantity": 2}]) for _ in range(3))
    open_attempt, secretly_paid, processing = (shop.place_with_attempt(currency="JPY") for _ in range(3))
    shop.act(paid, "pay", reference="bank")
    shop.gateway.pay(secretly_paid)
    shop.gateway.set_state(processing, "processing")
    numbers = [plain, changed, paid, open_attempt, secretly_paid, processing, "nope"]
    job_id = preview(shop.services, "close", numbers)
    summary = job_of(shop.services, job_id).preview
    assert (summary["amounts"], summary["units"]) == ({"JPY": 300, "USD": 200}, 4)
    later = shop.place()
    shop.act(changed, "extend", seconds=60)

    actions.start(shop.services, ADA, job_id, reason="fraud")

    counts = finished(shop.services, job_id).counts
    assert counts == {"done": 2, "failed": 2, "waiting": 1, "ineligible": 1, "missing": 1}
    assert refusals(shop, job_id) == {changed: "stale", secretly_paid: "already_paid"}
    assert {order["number"] for order in shop.orders(status="closed")} == {plain, open_attempt}
    assert shop.order(later)["status"] == "pending"
    (closed,) = shop.events(plain, "order.closed")
    assert (closed["actor"], closed["data"]["reason"]) == (ADA, "fraud")


def test_starting_twice_extends_once(shop):
    number = shop.place()
    job_id = preview(shop.services, "extend", [number])
    actions.start(shop.services, ADA, job_id, HOUR)
    actions.start(shop.services, ADA, job_id, HOUR)
    finished(shop.services, job_id)
    actions.start(shop.services, ADA, job_id, HOUR)
    assert job_of(shop.services, job_id).state == "finished"
    assert hours_given(shop.order(number)) == 1


def test_an_action_whose_result_cannot_be_stored_is_not_applied(open_shop, monkeypatch):
    shop = open_shop()
    shop.workers.stop()
    number = shop.place()
    job_id = preview(shop.services, "extend", [number])
    actions.start(shop.services, ADA, job_id, HOUR)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(jobs, "change", lambda *_: sys.exit())
        steps.advance(shop.services, job_of(shop.services, job_id))
    assert hours_given(shop.order(number)) == 0

    steps.advance(shop.services, job_of(shop.services, job_id))

    assert (hours_given(shop.order(number)), job_of(shop.services, job_id).counts) == (1, {"done": 1})


def test_a_job_runs_on_one_instance_and_stops_where_it_is_cancelled(shop):
    shop.workers.stop()
    numbers = shop.place_many([shop.new_order() for _ in range(250)])
    job_id = preview(shop.services, "close", numbers)
    actions.start(shop.services, ADA, job_id)
    steps.advance(shop.services, job_of(shop.services, job_id))
    with shop.database.read() as tx:
        next_chunk = jobs.items_of(tx, job_id, Outcome.QUEUED, 100)

    def rival(tx):
        tx.now = job_of(shop.services, job_id).leased_until - 1
        jobs.lease(tx, job_id, "another instance")

    with pytest.raises(jobs.Overtaken):
        shop.database.write(rival)
    actions.cancel(shop.services, ADA, job_id)
    steps._apply(shop.services, job_of(shop.services, job_id), next_chunk)  # read before the cancel

    assert job_of(shop.services, job_id).counts == {"done": 100, "cancelled": 150}
    assert len(shop.orders(status="closed")) == 100


def test_a_job_outlives_a_killed_instance_and_extends_each_order_once(postgres, tmp_path):
    url = postgres.new_database()
    services = Services(Settings(database_url=url, data_dir=tmp_path / "observer"))
    with Instance(tmp_path, database_url=url) as instance:
        api = Api(instance.url, instance.add_key())
        numbers = [n for _ in range(3) for n in api.place_many([api.new_order() for _ in range(500)])]
        job_id = preview(services, "extend", numbers)
        with services.database._writer.begin() as blocker:  # holds the job up part of the way through
            blocker.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            blocker.exec_driver_sql("SELECT 1 FROM orders WHERE number = %s FOR UPDATE", (numbers[750],))
            actions.start(services, ADA, job_id, HOUR)
            eventually(lambda: job_of(services, job_id).count("done") == 700)
            instance.kill()
        instance.start()

        assert finished(services, job_id).counts == {"done": 1500}
        assert {hours_given(order) for order in api.orders()} == {1}
    services.database.close()


def test_a_slow_rate_limit_gives_no_false_failure_and_a_short_queue(open_shop):
    gateway = new_gateway()
    account = account_for(gateway, check_after_seconds=[3600], rate=10)
    shop = open_shop(gateway=gateway, providers={"gw": account})
    numbers = [shop.place_with_attempt() for _ in range(15)]
    job_id = preview(shop.services, "requery", numbers)
    asked_at_once = []
    gateway.before = lambda *_: asked_at_once.append(job_of(shop.services, job_id).count("asked"))

    actions.start(shop.services, ADA, job_id)

    assert finished(shop.services, job_id).counts == {"done": 15}
    assert 0 < max(asked_at_once) <= 11


def test_in_an_outage_a_close_waits_and_a_requery_fails(open_shop):
    shop = open_shop()
    number = shop.place_with_attempt()
    shop.gateway.fault = "down"
    assert refusals(shop, run(shop, "requery", [number]).id) == {number: "provider_unreachable"}
    assert run(shop, "close", [number]).counts == {"waiting": 1}
    shop.gateway.fault = None
    shop.until(number, status="closed")


def test_reopening_stops_where_the_stock_runs_out(shop):
    shop.set_stock("tea", 2)
    numbers = [shop.place(items=[{"sku": "tea", "quantity": 1}]) for _ in range(2)]
    run(shop, "close", numbers)
    shop.set_stock("tea", 1)
    assert refusals(shop, run(shop, "reopen", numbers).id) == {numbers[1]: "out_of_stock"}
    assert shop.stock("tea") == (1, 1)


def test_one_order_that_breaks_our_code_fails_alone(open_shop, monkeypatch):
    shop, extend = open_shop(), lifecycle.extend
    numbers = [shop.place() for _ in range(5)]
    monkeypatch.setattr(
        lifecycle, "extend", lambda b, o, *rest: 1 / 0 if o.number == numbers[2] else extend(b, o, *rest)
    )
    job = run(shop, "extend", numbers)
    assert (job.count("done"), refusals(shop, job.id)) == (4, {numbers[2]: "processing_error"})


def test_select_all_is_refused_rather_than_cut_short(open_shop, monkeypatch):
    shop = open_shop()
    numbers = [shop.place(customer="Li Lei") for _ in range(3)]
    assert actions.matching(shop.services, listing.Filter(["pending"], text="li")).numbers == numbers
    monkeypatch.setattr(matching, "MOST_MATCHES", 2)
    with pytest.raises(Refusal, match="Narrow it"):
        actions.matching(shop.services, listing.Filter(text="li"))
    monkeypatch.setattr(actions, "MOST_ORDERS", 2)
    with pytest.raises(Refusal, match="orders at most"):
        actions.matching(shop.services, listing.Filter())


def test_old_previews_are_pruned_and_started_jobs_are_kept(shop, monkeypatch):
    number = shop.place()
    kept, pruned = run(shop, "extend", [number]).id, preview(shop.services, "close", [number])
    monkeypatch.setattr(jobs, "PREVIEW_LIFE", -HOUR)
    actions.prune_previews(shop.services)
    assert job_of(shop.services, kept).counts == {"done": 1}
    with pytest.raises(Refusal, match="no such bulk job"):
        actions.start(shop.services, ADA, pruned)
