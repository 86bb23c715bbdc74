from gevent import monkey

monkey.patch_all()

from benchmarks.command import main  # noqa: E402

main()
