"""Durable, guarded writes through the socket, beside MLflow's `log_metric` on SQLite."""

import itertools
from collections.abc import Iterator

from bench.measure import Comparison, medians_s, scratch_lab
from openlab import wire
from openlab.studies import mlflow_client

WRITES = 200


def run() -> Iterator[Comparison]:
    with scratch_lab() as lab:
        lab.ok("supervisor start")  # From here on it keeps the head and the backup too.
        connection, numbers = wire.Connection(wire.socket_path(str(lab.root))), itertools.count()
        client = mlflow_client.connect(mlflow_client.uri_of(lab.root / "mlflow.db"))
        experiment = client.create_experiment("bench", lab.home.as_uri())
        run_id = client.create_run(experiment).info.run_id

        def ours() -> None:
            for number in itertools.islice(numbers, WRITES):
                arguments = {"text": "Does it hold?", "id": f"q{number}"}
                request = {"operation": "question add", "arguments": arguments, "env": lab.env}
                assert connection.exchange(request)["ok"]

        def peer() -> None:
            for number in itertools.islice(numbers, WRITES):
                client.log_metric(run_id, "loss", 1 / (number + 1), step=number)

        ours_s, peer_s = medians_s(ours, peer)
        connection.close()
        assert lab.ok("study verify")["nodes"] > 5 * WRITES
    rates = (WRITES / ours_s, WRITES / peer_s)
    yield Comparison("guarded writes / mlflow log_metric", *rates, "a second", at_least=10)
