def main() -> None:
    from gevent import monkey

    monkey.patch_all()  # before psycopg is imported, or its waits would block every greenlet

    from webapp.cli.main import orderwatch

    orderwatch()


if __name__ == "__main__":
    main()
