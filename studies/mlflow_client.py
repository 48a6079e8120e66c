"""MLflow's client, set up to be quiet and to give up soon. MLflow is imported only on use."""

from __future__ import annotations

import logging
import os
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from openlab.errors import Refusal


def connect(uri: str) -> Any:
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = "true"
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    # A request to create a run that is sent again may create two.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    from mlflow import MlflowClient

    for name in ("mlflow", "alembic"):
        logging.getLogger(name).setLevel(logging.ERROR)
    return MlflowClient(uri)


def runs(client: Any, experiments: Sequence[str], with_deleted: bool) -> Iterator[Any]:
    from mlflow.entities import ViewType

    view, token = ViewType.ALL if with_deleted else ViewType.ACTIVE_ONLY, None
    while True:
        page = client.search_runs(experiments, run_view_type=view, page_token=token)
        yield from page
        if not (token := page.token):
            return


def uri_of(database: Path) -> str:
    return "sqlite:///" + str(database).replace("%", "%25").replace("?", "%3F")


def is_store(database: Path) -> bool:
    """MLflow would add its tables to any database that it is pointed at."""
    try:
        with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as db:
            db.execute("SELECT run_uuid FROM runs LIMIT 1")
    except sqlite3.DatabaseError:
        return False
    return True


def shown(uri: str) -> str:
    """Without a password."""
    return re.sub(r"(?<=://)[^/@\s]*@", "", uri)


@contextmanager
def explained(uri: str, meaning: str) -> Iterator[None]:
    try:
        yield
    except Refusal:
        raise
    except Exception as error:  # From MLflow, SQLAlchemy, requests or a cloud's library.
        raise Refusal(
            "tracker-failed",
            f"MLflow at {shown(uri)} failed: {shown(str(error)):.300}",
            meaning,
            "Check the address, that it is up, and your MLFLOW_TRACKING_* variables. Then retry.",
        ) from error
