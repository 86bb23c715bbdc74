"""Makes one account's provider calls: the most urgent first, within its pool, its rate and its breaker."""

from collections import Counter

from gevent.pool import Pool

from webapp.actions import calls
from webapp.actions.accounts import Account
from webapp.actions.calls import Job, Outcome
from webapp.actions.services import Services
from webapp.actions.turns import let_others_run
from webapp.clock import SECOND
from webapp.orders import leases
from webapp.orders.leases import QUEUES, REFUND_QUEUE
from webapp.orders.model import Priority
from webapp.providers.protocol import NoAnswer
from webapp.store.database import Transaction

MOST_FAILED_AT_ONCE = 200


class Caller:
    def __init__(self, services: Services, account: Account) -> None:
        self._services = services
        self._account = account
        self._calls = Pool(account.pool)
        self._outcomes: list[Outcome] = []
        self._was_down = False

    def step(self) -> None:
        self._account.work_arrived.clear()
        self._record()
        rest_seconds = self._start_calls() if self._calls.free_count() else 1
        self._account.work_arrived.wait(rest_seconds)
        let_others_run()

    def finish(self, within_seconds: float) -> None:
        self._calls.join(within_seconds)
        self._calls.kill()
        self._record()

    def _record(self) -> None:
        if outcomes := self._outcomes[:]:
            calls.record(self._services, self._account, outcomes)
            del self._outcomes[: len(outcomes)]
        if self._was_down and not self._account.breaker.open:
            self._services.database.write(lambda tx: leases.hasten_retries(tx, self._account.name))
        self._was_down = self._account.breaker.open

    def _start_calls(self) -> float:
        """Return how long to rest."""
        account, room, now = self._account, self._calls.free_count(), self._services.now()
        with self._services.database.read() as tx:
            waiting = leases.waiting(tx, account.name, now, room)
        due = Counter(queue for queue, due_at in waiting if due_at <= now)
        next_due = min((due_at for _, due_at in waiting if due_at > now), default=now + SECOND)
        wanted = self._through_breaker(due) if account.breaker.open else due.total()
        granted = account.allowance.take(min(wanted, room)) if wanted else 0
        if granted:
            for job in self._services.database.write(lambda tx: self._lease(tx, due, granted)):
                self._calls.spawn(self._call, job)
        if account.breaker.open and due[Priority.DEADLINE]:
            self._fail_without_calling()
            return 0.01
        if granted < min(wanted, room):
            return min(max(0.5 / account.rate, 0.015), 0.1)
        return max(next_due - now, 0) / SECOND

    def _through_breaker(self, due: Counter[int]) -> int:
        return due[Priority.WAITED_FOR] or int(bool(due) and self._account.breaker.take_probe())

    def _lease(self, tx: Transaction, due: Counter[int], limit: int) -> list[Job]:
        jobs: list[Job] = []
        for queue in (queue for queue in QUEUES if due[queue]):
            if queue == REFUND_QUEUE:
                jobs += leases.lease_refunds(tx, self._account.name, limit - len(jobs))
            else:
                jobs += leases.lease_checks(tx, self._account.name, Priority(queue), limit - len(jobs))
            if len(jobs) == limit:
                break
        return jobs

    def _call(self, job: Job) -> None:
        self._outcomes.append(calls.make_call(self._account, job))
        self._account.work_arrived.set()

    def _fail_without_calling(self) -> None:
        """So that the orders waiting to close show as stuck, with the reason. Then they leave this queue."""
        name, error = self._account.name, NoAnswer(self._account.breaker.last_error)
        write = self._services.database.write
        checks = write(lambda tx: leases.lease_checks(tx, name, Priority.DEADLINE, MOST_FAILED_AT_ONCE))
        self._outcomes += [Outcome(check, error, called=False) for check in checks]
