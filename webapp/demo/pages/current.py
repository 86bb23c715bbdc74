from collections.abc import Callable, Iterator
from dataclasses import dataclass

from flask import current_app

from webapp.demo.tour import Tour
from webapp.demo.world import World


@dataclass(frozen=True)
class Demo:
    """What the demo's pages work with. Templates know it as `demo`."""

    world: World
    tour: Tour
    reset: Callable[[], None]
    resets: int  # before this world
    purchases: Iterator[int]


def demo() -> Demo:
    found: Demo = current_app.extensions["demo"]
    return found
