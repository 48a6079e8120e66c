import pytest

from tests.support.engines import Far, Ray, Slurm, Sshd


@pytest.fixture(scope="session")
def sshd():
    with Sshd() as engine:
        yield engine


@pytest.fixture(scope="session")
def slurm():
    with Slurm() as engine:
        yield engine


@pytest.fixture(scope="module")  # It is costly even when idle.
def ray():
    with Ray() as engine:
        yield engine


@pytest.fixture(params=["ssh", "slurm", "ray"])
def far(request, lab, sshd):
    """Each back end in turn, as the lab's `[compute.far]`."""
    kind = request.param
    far = Far(lab, kind, sshd if kind == "ssh" else request.getfixturevalue(kind), sshd)
    yield far
    far.release()
    lab.ok("supervisor stop")
    far.cable.pull_out()
