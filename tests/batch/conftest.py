import getpass
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.sock,cred_expire=5
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/node.pid
SlurmctldLogFile={folder}/controller.log
SlurmdLogFile={folder}/node.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
ReturnToService=2
KillWait=5
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000
PartitionName=usual Nodes={host} Default=YES State=UP PriorityTier=1 GraceTime=20
PartitionName=urgent Nodes={host} State=UP PriorityTier=2
"""


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.1)
    return found


@pytest.fixture
def until():
    return wait_until


@pytest.fixture(scope="module")
def slurm():
    """A Slurm of one node on loopback, from a configuration of its own."""
    path = f"{os.environ['PATH']}:/usr/sbin"
    munged, controller, node = (
        shutil.which(name, path=path) for name in ("munged", "slurmctld", "slurmd")
    )
    if not (munged and controller and node):
        pytest.skip("Slurm is not installed")
    with tempfile.TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        folder, daemons = Path(name), []
        with (
            socket.create_server(("127.0.0.1", 0)) as a,
            socket.create_server(("127.0.0.1", 0)) as b,
        ):
            ports = [a.getsockname()[1], b.getsockname()[1]]
        host = socket.gethostname().partition(".")[0]
        (folder / "slurm.conf").write_text(
            CONFIGURATION.format(host=host, ports=ports, user=getpass.getuser(), folder=folder)
        )
        (folder / "munge.key").write_bytes(secrets.token_bytes(128))
        (folder / "munge.key").chmod(0o600)
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        files = {
            "socket": "sock",
            "key-file": "key",
            "pid-file": "pid",
            "log-file": "log",
            "seed-file": "seed",
        }

        def start(*command):
            daemons.append(
                subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            )

        def says(*command):
            return subprocess.run(command, capture_output=True, text=True).stdout.strip()

        try:
            start(
                munged,
                "--foreground",
                "--force",
                *(f"--{k}={folder}/munge.{v}" for k, v in files.items()),
            )
            wait_until((folder / "munge.sock").exists)
            start(controller, "-D", "-c")
            start(node, "-D")
            wait_until(lambda: says("sinfo", "--noheader", "--format=%t") == "idle", 30)
            yield says
            says("scancel", "--user", getpass.getuser())
            wait_until(lambda: not says("squeue", "--noheader"), 30)
        finally:
            for daemon in reversed(daemons):
                daemon.terminate()
                daemon.wait()
