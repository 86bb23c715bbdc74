"""Erasing a buyer's details."""

from pydantic import Field
from typing_extensions import TypedDict

from webapp.access.keys import Caller
from webapp.access.roles import ROLE_FOR
from webapp.api import answers, fields, requests
from webapp.api.orders import ORDER
from webapp.api.routing import Routes
from webapp.erasure import on_request
from webapp.queries import listing
from webapp.web import services

routes = Routes()


class EraseOrder(requests.Body):
    model_config = requests.example()


class EraseCustomer(requests.Body):
    model_config = requests.example(customer="Ada Lovelace")

    customer: fields.Text = Field(min_length=1, description="The whole of the orders' `customer`.")


class Erasure(TypedDict):
    erased: list[str]
    skipped: list[str]


@routes.add(f"POST {ORDER}/erase", ROLE_FOR["erase"], "not_found", "in_use")
def erase_order(caller: Caller, number: fields.Number, body: EraseOrder) -> answers.Order:
    """Erase the buyer's details from an order.

    Its money and statuses stay. This cannot be undone.
    """
    on_request.erase_order(services(), caller.actor, number)
    with services().database.read() as tx:
        return answers.order(listing.get(tx, number))


@routes.add("POST /customers/erase", ROLE_FOR["erase"])
def erase_customer(caller: Caller, body: EraseCustomer) -> Erasure:
    """Erase the buyer's details from all of a customer's orders.

    The answer lists order numbers. One with an open case, a pending refund or a payable attempt is skipped.
    """
    erased, skipped = on_request.erase_customer(services(), caller.actor, body.customer)
    return {"erased": erased, "skipped": skipped}
