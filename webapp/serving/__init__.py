"""Running under gunicorn: proxies, uploads, and stopping cleanly."""
