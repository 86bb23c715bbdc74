"""Assembly: the Flask application, and a whole running instance."""

import atexit
import logging

from flask import Flask

from webapp import ASSETS
from webapp.actions.services import Services
from webapp.api.install import install_api
from webapp.settings import Settings, load_settings
from webapp.store.migrate import migrate
from webapp.store.serving_lock import claim_for_serving
from webapp.web import MOST_BODY_BYTES, NameConverter
from webapp.workers.crew import Crew


def create_app(services: Services) -> Flask:
    app = Flask("webapp", static_folder=ASSETS / "static", template_folder=ASSETS / "templates")
    app.config["MAX_CONTENT_LENGTH"] = MOST_BODY_BYTES
    app.extensions["orderwatch"] = services
    app.url_map.merge_slashes = False
    app.url_map.converters["name"] = NameConverter
    install_api(app, services)
    return app


def start(settings: Settings | None = None) -> Flask:
    """Migrate, start the background work and return the application. Call it in the process that serves."""
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    services = Services(settings or load_settings())
    claim_for_serving(services.database)
    migrate(services.database)
    app = create_app(services)
    crew = app.extensions["crew"] = Crew(services)
    crew.start()
    atexit.register(crew.stop)
    return app
