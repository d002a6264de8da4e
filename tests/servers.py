"""Real servers for the tests, each on loopback, with free ports, for the length of a block."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

from conftest import program


def free_ports(count):
    """Ports below 20000, since SeaweedFS also takes each one's number plus 10000."""
    found = []
    for port in range(12000 + os.getpid() % 5000, 20000):
        with contextlib.suppress(OSError), socket.socket() as low, socket.socket() as high:
            low.bind(("127.0.0.1", port))
            high.bind(("127.0.0.1", port + 10000))
            found.append(port)
        if len(found) == count:
            break
    return found


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


def output(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options).stdout


@contextlib.contextmanager
def daemons(folder):
    """Gives a function that starts a server; all are killed afterwards."""
    started = []
    with (folder / "servers.log").open("w") as log:

        def start(name, *words, **options):
            started.append(
                subprocess.Popen([program(name), *map(str, words)], stdout=log, stderr=log, cwd=folder, **options)
            )
            return started[-1]

        try:
            yield start
        finally:
            for process in reversed(started):
                process.kill()
                process.wait()


@contextlib.contextmanager
def slurm(folder):
    """A Slurm of one node. Gives the environment that reaches it."""
    host, (control, node) = socket.gethostname().partition(".")[0], free_ports(2)
    (folder / "slurm.conf").write_text(
        f"""ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={control}
SlurmdPort={node}
SlurmUser=root
AuthInfo=socket={folder}/munge.sock
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
ReturnToService=2
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/ctld.pid
SlurmdPidFile={folder}/d.pid
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000
PartitionName=debug Nodes=ALL Default=YES State=UP
PartitionName=closed Nodes=ALL State=DOWN
"""
    )
    environment = os.environ | {"SLURM_CONF": str(folder / "slurm.conf")}
    output(program("mungekey"), "-c", "-k", folder / "munge.key")
    with daemons(folder) as start:
        start(
            "munged",
            "-F",
            "-f",
            "-S",
            folder / "munge.sock",
            "--key-file=munge.key",
            "--pid-file=m.pid",
            "--seed-file=m.seed",
        )
        until((folder / "munge.sock").exists)
        start("slurmctld", "-D", "-c", env=environment)
        start("slurmd", "-D", env=environment)
        until(lambda: "idle" in output("sinfo", env=environment))
        try:
            yield environment
        finally:
            output("scancel", "--user=root", env=environment)


@contextlib.contextmanager
def s3(folder):
    """SeaweedFS with a bucket called study. Gives the environment that reaches it, and a file system."""
    import s3fs

    key, secret, ports = "tester", "s3cr3t-0f-th3-t3st", free_ports(4)
    identity = {
        "name": "t",
        "credentials": [{"accessKey": key, "secretKey": secret}],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    endpoint = f"http://127.0.0.1:{ports[3]}"
    flags = """-ip=127.0.0.1 -ip.bind=127.0.0.1 -dir=. -master.telemetry=false -master.volumeSizeLimitMB=64
        -volume.max=50 -s3 -s3.config=s3.json -s3.port.iceberg=0
        -filer.localSocket=f.sock -s3.localSocket=s.sock""".split()  # noqa: SIM905
    flags += [f"-{name}.port={port}" for name, port in zip(("master", "volume", "filer", "s3"), ports, strict=True)]
    store = s3fs.S3FileSystem(
        key=key,
        secret=secret,
        endpoint_url=endpoint,
        client_kwargs={"region_name": "us-east-1"},
        use_listings_cache=False,
    )

    def ready():
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", ports[3]), 1):
            return True

    with daemons(folder) as start:
        start("weed", "server", *flags)
        until(ready)
        store.mkdir("study")
        yield (
            os.environ
            | {
                "AWS_ACCESS_KEY_ID": key,
                "AWS_SECRET_ACCESS_KEY": secret,
                "AWS_ENDPOINT_URL": endpoint,
                "AWS_DEFAULT_REGION": "us-east-1",
                "AWS_EC2_METADATA_DISABLED": "true",
                "AWS_CONFIG_FILE": os.devnull,
                "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            },
            store,
        )


@contextlib.contextmanager
def kubernetes(folder):
    """A control plane and the Dask operator, but no node. Gives kubectl, and the function that starts servers."""
    (etcd, peer, api), token = free_ports(3), os.urandom(16).hex()
    environment = os.environ | {"HOME": str(folder), "KUBECONFIG": str(folder / "kubeconfig")}

    def kubectl(*words, check=True, **options):
        command = [program("kubectl"), *map(str, words)]
        done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False, **options)
        assert not (check and done.returncode), done.stderr
        return done.stdout

    output("openssl", "genrsa", "-out", folder / "sa.key", 2048)
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    with daemons(folder) as start:
        client = f"http://127.0.0.1:{etcd}"
        start(
            "etcd",
            "--listen-client-urls",
            client,
            "--advertise-client-urls",
            client,
            f"--listen-peer-urls=http://127.0.0.1:{peer}",
        )
        flags = f"""--etcd-servers={client} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={api}
            --endpoint-reconciler-type=none --cert-dir=certs --service-cluster-ip-range=127.0.1.0/24
            --authorization-mode=RBAC --service-account-issuer=https://127.0.0.1:{api} --service-account-key-file=sa.key
            --service-account-signing-key-file=sa.key --token-auth-file=tokens.csv"""
        start("kube-apiserver", *flags.split())
        until((folder / "certs/apiserver.key").exists)
        authority = f"--certificate-authority={folder}/certs/apiserver.crt"
        kubectl("config", "set-cluster", "t", f"--server=https://127.0.0.1:{api}", authority)
        kubectl("config", "set-credentials", "t", f"--token={token}")
        kubectl("config", "set-context", "t", "--cluster=t", "--user=t", "--namespace=default")
        kubectl("config", "use-context", "t")
        until(lambda: time.sleep(1) or kubectl("get", "--raw", "/readyz", check=False) == "ok")
        chart = Path(find_spec("dask_kubernetes").origin).parent / "operator/deployment/helm/dask-kubernetes-operator"
        kubectl("apply", "--server-side", "-f", chart / "crds")
        kubectl("wait", "--for=condition=Established", "crd", "--all")
        kubectl("create", "serviceaccount", "default")
        operator = [
            "-m",
            "kopf",
            "run",
            "-m",
            "dask_kubernetes.operator.controller",
            "--standalone",
            "--namespace=default",
        ]
        start(sys.executable, *operator, env=environment)
        yield kubectl, start
