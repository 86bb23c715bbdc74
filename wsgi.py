from gevent import monkey

monkey.patch_all()

from webapp.app import start  # noqa: E402
from webapp.console.install import print_invitation  # noqa: E402

app = start()
print_invitation(app)
