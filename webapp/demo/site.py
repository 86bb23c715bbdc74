"""The production application on a world, with the demo's pages added."""

from collections.abc import Callable
from itertools import count

from flask_babel import lazy_gettext
from gevent.pool import Group

from webapp.app import create_app
from webapp.console.layout import NavEntry, layout_of
from webapp.demo.pages import doorway, storefront, tour
from webapp.demo.pages.current import Demo
from webapp.demo.tour import Tour
from webapp.demo.world import World


class Site:
    def __init__(
        self, world: World, cookie_secret: str, pace: float, resets: int, reset: Callable[[], None]
    ) -> None:
        self.world = world
        self.tour = Tour(world, pace)
        app = self.app = create_app(world.services)
        app.secret_key = cookie_secret  # the same after a reset, so that visitors keep their roles
        app.config["SESSION_COOKIE_NAME"] = "orderwatch_demo"  # ports share cookies: leave a real one's alone
        purchases = count(1001 + resets * 100_000)  # an old tab's pay page is never someone else's purchase
        app.extensions["demo"] = app.jinja_env.globals["demo"] = Demo(
            world, self.tour, reset, resets, purchases
        )
        for blueprint in (doorway.blueprint, tour.blueprint, storefront.blueprint):
            app.register_blueprint(blueprint)
        # Each socket leaves a task asleep until its next ping, which would keep a closed world in memory.
        self._socket_tasks = Group()
        app.extensions["socketio"].server.eio.start_background_task = self._socket_tasks.spawn
        layout = layout_of(app)
        layout.sign_in_page = "demo/welcome.html"
        layout.banners.append("demo/banner.html")
        layout.navigation[1:1] = [
            NavEntry("tour.tour", lazy_gettext("Guided tour"), "play"),
            NavEntry("storefront.shelf", lazy_gettext("Storefront"), "external"),
        ]

    def stop_acting(self) -> None:
        self.tour.stop()
        self.world.stop_acting()

    def close(self) -> None:
        """A page that is disconnected on purpose loads again, and so finds the next world."""
        self.stop_acting()
        sockets = self.app.extensions["socketio"].server
        for sid in list(self.app.extensions["channel"].watchers):
            sockets.disconnect(sid)
        if sockets.eio.service_task_handle:
            sockets.shutdown()
        self._socket_tasks.kill()
        self.world.close()
