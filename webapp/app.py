"""Assembly: the Flask application, and a whole running instance."""

import gc
import logging
import resource
import sys
from contextlib import suppress

from flask import Flask

from webapp import ASSETS, tls
from webapp.api.install import install_api
from webapp.console.install import install_console
from webapp.logs import configure_logging
from webapp.operator_errors import OPERATOR_ERRORS, explain
from webapp.runtime.services import Services
from webapp.serving.draining import Draining
from webapp.serving.proxies import BehindProxies
from webapp.serving.uploads import Uploads
from webapp.settings import Settings, load_settings
from webapp.store.migrate import migrate
from webapp.store.serving_lock import claim_for_serving
from webapp.web import MOST_BODY_BYTES, NameConverter
from webapp.workers.supervisor import Workers

log = logging.getLogger(__name__)

WORKER_BOOT_ERROR = 3  # on this exit status gunicorn gives up; on any other it starts the worker again


def create_app(services: Services) -> Flask:
    app = Flask("webapp", static_folder=ASSETS / "static", template_folder=ASSETS / "templates")
    app.config["MAX_CONTENT_LENGTH"] = MOST_BODY_BYTES
    app.extensions["orderwatch"] = services
    app.url_map.merge_slashes = False
    app.url_map.converters["name"] = NameConverter
    install_api(app, services)
    install_console(app, services)
    return app


def start(settings: Settings | None = None) -> Flask:
    """Migrate, start the background work and return the application. Call it in the process that serves."""
    services = _open_or_exit(settings)
    app = create_app(services)
    workers = app.extensions["workers"] = Workers(services)
    workers.start()

    def stop() -> None:
        workers.stop()
        services.database.close()

    draining = Draining(BehindProxies(app.wsgi_app, services.settings.trusted_proxies), stop)
    draining.watch_for_the_end()
    app.wsgi_app = Uploads(draining)  # type: ignore[method-assign]
    _calm_the_collector()
    _allow_many_connections()
    log.info("Serving")
    return app


def _calm_the_collector() -> None:
    """A full collection takes 100 ms, and every few batches of orders would bring one on."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(50_000, 5, 10)


def _allow_many_connections() -> None:
    """The usual 1,024 open files are fewer than the calls and consoles of a flash sale."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # macOS has a lower limit than it states
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65_536)), hard))


def _open_or_exit(settings: Settings | None) -> Services:
    configure_logging()
    tls.share_authorities()
    try:
        settings = settings or load_settings()
        configure_logging(settings.log_level)
        services = Services(settings)
        claim_for_serving(services.database)
        migrate(services.database)
    except OPERATOR_ERRORS as error:
        log.error("%s", explain(error))
        sys.exit(WORKER_BOOT_ERROR)
    return services
