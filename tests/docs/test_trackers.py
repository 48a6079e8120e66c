import shutil
import subprocess
import sys

from tests.docs.reader import walks
from tests.support.engines import free_port, listens
from tests.support.lab import until
from tests.support.scripts import script_study


@walks("trackers.md")
def test_trackers(lab, reader):
    script_study(lab, "seattle")
    lab.ok("study run seattle")
    lab.configure(record={"mlflow": True})
    reader.read("trackers.md", through="openlab mirror")

    # A copy of that store is the server's, since the migrations are slow.
    database, port = shutil.copy(lab.root / ".openlab/mlflow/mlflow.db", lab.home), free_port()
    env = {
        **lab.env,
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "_MLFLOW_SERVER_FILE_STORE": f"sqlite:///{database}",
        "_MLFLOW_SERVER_ARTIFACT_ROOT": str(lab.home / "artifacts"),
    }
    command = [sys.executable, "-m", "flask", "--app", "mlflow.server", "run", "--port", str(port)]
    with subprocess.Popen(command, env=env, cwd=lab.home) as server:
        try:
            until(lambda: listens(port), "the server")
            reader.instead = {"https://mlflow.example.org": f"http://127.0.0.1:{port}"}
            assert reader.read("trackers.md").count("Sent 1 run to") == 2
        finally:
            server.kill()
