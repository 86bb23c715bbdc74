from gevent import monkey

monkey.patch_all()

from webapp.app import start  # noqa: E402

app = start()
