"""Running under gunicorn: proxies, and stopping cleanly."""
