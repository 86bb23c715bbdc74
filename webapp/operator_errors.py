"""Failures that whoever runs Orderwatch can mend. Each is told in a line, not a traceback."""

from webapp.settings import BadSettings
from webapp.store.backup import BackupError
from webapp.store.copying import CopyError
from webapp.store.database import DatabaseUnavailable
from webapp.store.migrate import NewerSchema
from webapp.store.serving_lock import AlreadyServed

OPERATOR_ERRORS = (
    AlreadyServed,
    BackupError,
    BadSettings,
    CopyError,
    DatabaseUnavailable,
    NewerSchema,
    OSError,
)


def explain(error: Exception) -> str:
    if isinstance(error, DatabaseUnavailable):
        return f"The database cannot be used: {error}"
    if isinstance(error, OSError) and error.filename:
        return f"Cannot use {error.filename}: {error.strerror}."
    return str(error)
