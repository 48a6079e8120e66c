"""Durable, guarded writes through the socket, beside MLflow's `log_metric` on SQLite."""

import itertools
import secrets
from collections.abc import Iterator

from bench.measure import Comparison, medians_s, scratch_lab
from openlab import wire
from openlab.ledger import storage
from openlab.ledger.record import SCHEMA
from openlab.studies import mlflow_client

WRITES = 200


def run() -> Iterator[Comparison]:
    with scratch_lab() as lab:
        lab.ok("supervisor start")  # From here on it keeps the head and the backup too.
        connection, numbers = wire.Connection(wire.socket_path(str(lab.root))), itertools.count()
        client = mlflow_client.connect(mlflow_client.uri_of(lab.root / "mlflow.db"))
        experiment = client.create_experiment("bench", lab.home.as_uri())
        run_id = client.create_run(experiment).info.run_id
        db = storage.to_write(lab.root / "bare.sqlite")
        storage.set_journal(db, lab.root / "bare.sqlite")
        db.executescript(SCHEMA)

        def ours() -> None:
            for number in itertools.islice(numbers, WRITES):
                arguments = {"text": "Does it hold?", "id": f"q{number}"}
                request = {"operation": "question add", "arguments": arguments, "env": lab.env}
                assert connection.exchange(request)["ok"]

        def peer() -> None:
            for number in itertools.islice(numbers, WRITES):
                client.log_metric(run_id, "loss", 1 / (number + 1), step=number)

        def commits() -> None:
            """What the disk allows: the same rows, with no socket, guard, hash or backup."""
            for number in itertools.islice(numbers, WRITES):
                row = ("question", f"q{number}", "x" * 200, secrets.token_bytes(32))
                db.execute("INSERT INTO nodes VALUES (NULL, ?, ?, ?, ?)", row)

        ours_s, peer_s, commits_s = medians_s(ours, peer, commits, rounds=9)
        db.close()
        connection.close()
        assert lab.ok("study verify")["nodes"] > 5 * WRITES
    rates = (WRITES / ours_s, WRITES / peer_s)
    yield Comparison("guarded writes / mlflow log_metric", *rates, "a second", at_least=10)
    yield Comparison("bare commits / mlflow log_metric", WRITES / commits_s, rates[1], "a second")
