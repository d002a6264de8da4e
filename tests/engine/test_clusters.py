"""Queues, object storage, and runs that are disturbed."""

import contextlib
import io
import os
import re
import signal
import subprocess
import sys
import time

import dask
import numpy as np
import pandas as pd
import psutil
import pytest
import yaml
from distributed import LocalCluster, WorkerPlugin

import annofdr
import servers
from annofdr import Monitor
from annofdr.config import Cluster
from annofdr.engine.cluster import Where
from annofdr.engine.status import read_status
from annofdr.io.files import locate
from conftest import cli, missing, reused, table
from servers import output, until

STAGES = (
    "variants",
    "annotations",
    "panel",
    "traits",
    "components",
    "neighbourhoods",
    "fit",
    "score",
    "loci",
    "results",
)


@pytest.fixture
def settings(basic, example, tmp_path):
    """Those of the `finished` run."""
    more = {"trait": example / "related.tsv.gz", "ld": example / "panel.bed", "out": tmp_path / "out"}
    return {key: str(value) for key, value in (basic | more).items()}


@pytest.fixture
def configure(settings, tmp_path):
    def configure(**more):
        (tmp_path / "run.yaml").write_text(yaml.safe_dump(settings | more))
        return tmp_path / "run.yaml"

    return configure


def assert_same_results(path, finished):
    pd.testing.assert_frame_equal(table(path, compression="gzip"), table(finished / "results.tsv.gz"), rtol=1e-6)


def killer(victims, folder):
    """A plugin that kills its worker at the first sight of each kind of task in some state."""

    class Killer(WorkerPlugin):
        def transition(self, key, start, finish, **_):
            kind = str(key).partition("-")[0]
            if victims.get(kind) == finish:
                with contextlib.suppress(FileExistsError):
                    (folder / kind).touch(exist_ok=False)
                    os.kill(os.getpid(), signal.SIGKILL)

    return Killer()


def test_a_worker_killed_in_each_stage_changes_nothing(settings, finished, tmp_path):
    # At least one for each of STAGES. "memory" loses a task whose files are already written.
    victims = {
        "store_variants": "memory", "annotate": "executing", "pca_solve": "executing", "decorrelate": "memory",
        "cfdr_PC3": "executing", "odds": "memory", "fdr_adjust": "memory", "read": "memory",
        "ld": "memory", "shares": "memory", "project_cells": "executing", "explain": "executing",
        "write_results": "memory", "join_results": "memory",
    }  # fmt: skip
    (killed := tmp_path / "killed").mkdir()
    with Where(cluster=Cluster(workers=2, cores=1)).connect() as client:
        client.register_plugin(killer(victims, killed))
        annofdr.run(**settings, chunk_size=2000, client=client)
    assert {path.name for path in killed.iterdir()} == set(victims)
    assert_same_results(tmp_path / "out/results.tsv.gz", finished)


@pytest.mark.timeout(120)
def test_a_worker_that_is_slow_to_restart_is_not_given_up(settings, finished, tmp_path):
    (killed := tmp_path / "killed").mkdir()
    impatient = dask.config.set({"distributed.deploy.lost-worker-timeout": "10ms"})
    with impatient, Where(cluster=Cluster(workers=1, cores=1)).connect() as client:
        client.register_plugin(killer({"annotate": "executing"}, killed))
        annofdr.run(**settings, client=client)
    assert (killed / "annotate").exists()
    assert_same_results(tmp_path / "out/results.tsv.gz", finished)


def test_a_worker_near_its_limit_hands_back_what_its_tasks_freed():
    def fragment():
        blocks = [np.ones(2**20, np.uint8) for _ in range(800)]
        return psutil.Process().memory_info().rss, blocks[::40]  # these pin the heap between the freed ones

    with Where(cluster=Cluster(workers=1, cores=1, memory="1.5GiB")).connect() as client:
        kept = client.submit(fragment)
        peak, (pid,) = client.submit(lambda pair: pair[0], kept).result(), client.run(os.getpid).values()
        assert peak > 0.55 * 1.5 * 2**30
        until(lambda: psutil.Process(pid).memory_info().rss < peak / 2)


def test_ctrl_c_stops_worker_processes_quietly(configure, tmp_path):
    command = [sys.executable, "-m", "annofdr", "run", configure(), "--workers", "2"]
    driver = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)
    until(lambda: (status := read_status(locate(tmp_path / "out"))) and status.stages)
    os.killpg(driver.pid, signal.SIGINT)
    assert "Traceback" not in driver.communicate(timeout=60)[1]
    assert driver.returncode == 130


def test_a_lost_scheduler_is_named(settings):
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster:
        monitor = Monitor.submit(**settings, scheduler=cluster.scheduler_address)
        until(lambda: cluster.scheduler.tasks)
    with pytest.raises(annofdr.ClusterError, match="scheduler was lost"):
        monitor.result()


KILL_IN_STAGE = """
import os, sys, annofdr
from annofdr.engine.runner import Runner
finish = Runner._finish
def finish_and_die(runner, future):
    finish(runner, future)
    if runner.progress is runner.status.stages.get(sys.argv[2]):
        os.kill(os.getpid(), 9)
Runner._finish = finish_and_die
annofdr.run(sys.argv[1])
"""


def test_a_driver_killed_in_each_stage_resumes(configure, finished, tmp_path):
    config, out = configure(), tmp_path / "out"
    for stage in STAGES:
        assert subprocess.run([sys.executable, "-c", KILL_IN_STAGE, config, stage], check=False).returncode == -9
        assert read_status(locate(out)).state == "died"
        assert [path.name for path in out.iterdir()] == [".annofdr"]
    cli("run", config)
    assert reused(out) >= set(STAGES[:-1])
    assert_same_results(out / "results.tsv.gz", finished)


def test_a_full_disk_leaves_earlier_results_whole(configure, finished, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=40m", "tmpfs", disk], capture_output=True, check=False
    ).returncode:
        missing("the right to mount a small disk")
    try:
        config = configure(out=str(disk / "out"))
        cli("run", config)
        room = os.statvfs(disk)
        (disk / "filler").write_bytes(bytes(room.f_bavail * room.f_bsize - 2**20))
        assert "earlier results are untouched" in cli("run", config, "--components", 2, ok=False)
        assert_same_results(disk / "out/results.tsv.gz", finished)
    finally:
        subprocess.run(["umount", "-l", disk], check=True)


@pytest.mark.parametrize(
    ("kind", "directive"), [("slurm", "#SBATCH"), ("pbs", "#PBS"), ("sge", "#$"), ("lsf", "#BSUB")]
)
def test_a_dry_run_prints_each_queues_scripts(configure, kind, directive):
    printed = cli(
        "submit", "--dry-run", configure(cluster={"kind": kind, "queue": "long", "prologue": "module load x"})
    )
    assert printed.count(f"{directive} -{'p' if kind == 'slurm' else 'q'} long") == printed.count("module load x") == 2


def test_sge_jobs_ask_for_their_cores_and_memory(configure):
    cluster = {"kind": "sge", "cores": 4, "memory": "8GiB"}
    printed = annofdr.submit(configure(cluster=cluster), dry_run=True)
    assert printed.count("#$ -pe smp 4\n") == printed.count("#$ -l mem_free=2048M\n") == 2
    own = annofdr.submit(configure(cluster=cluster | {"directives": ["-pe shared 4", "-l h_vmem=3G"]}), dry_run=True)
    assert ("smp" in own, "mem_free" in own, own.count("#$ -pe shared 4\n")) == (False, False, 2)


@pytest.mark.parametrize("key", ["queue", "account", "walltime", "memory", "interface", "host", "directives"])
def test_a_queue_setting_cannot_add_a_line_to_the_script(configure, key):
    with pytest.raises(annofdr.InputError, match=f"cluster.{key}"):
        annofdr.submit(configure(cluster={"kind": "slurm", key: "1\ntouch x"}), dry_run=True)


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    with servers.slurm(tmp_path_factory.mktemp("slurm")) as environment:
        yield environment


QUEUE = {"kind": "slurm", "workers": 2, "cores": 1, "memory": "2GiB", "walltime": "00:10:00", "host": "127.0.0.1"}


def queue(environment):
    return output("squeue", "--noheader", "--format=%j", env=environment).split()


def test_a_submitted_run_uses_tls_and_gives_the_local_results(slurm, configure, finished, tmp_path):
    assert "Queued the driver" in cli("submit", configure(cluster=QUEUE), env=slurm, cwd=tmp_path)
    assert Monitor(tmp_path / "out").wait(240) == "finished"
    assert_same_results(tmp_path / "out/results.tsv.gz", finished)
    until(lambda: not queue(slurm))
    assert "tls://127.0.0.1" in "".join(log.read_text() for log in tmp_path.glob("out/.annofdr/logs/*worker*"))
    assert not list(tmp_path.glob("out/.annofdr/.annofdr-keys*"))


def test_no_job_is_left_after_ctrl_c_cancel_or_refusal(slurm, configure, tmp_path):
    waiting = configure(cluster=QUEUE | {"queue": "closed"})
    driver = subprocess.Popen([sys.executable, "-m", "annofdr", "run", waiting], env=slurm)
    until(lambda: queue(slurm) == ["annofdr-worker"] * 2)
    time.sleep(1)
    driver.send_signal(signal.SIGINT)
    assert driver.wait(60) == 130
    assert queue(slurm) == []
    cli("submit", waiting, env=slurm)
    assert "Queued" in cli("status", tmp_path / "out")
    assert "Cancelled" in cli("cancel", tmp_path / "out", env=slurm)
    assert queue(slurm) == []
    assert "queue refused" in cli("run", configure(cluster=QUEUE | {"queue": "none"}), env=slurm, ok=False)


def test_a_run_outlives_the_loss_of_all_its_jobs(slurm, configure, finished, tmp_path):
    driver = subprocess.Popen([sys.executable, "-m", "annofdr", "run", configure(cluster=QUEUE)], env=slurm)
    until(lambda: (status := read_status(locate(tmp_path / "out"))) and len(status.workers) == 2)
    output("scancel", "--signal=KILL", "--full", "--name=annofdr-worker", env=slurm)
    assert driver.wait(150) == 0
    assert len(list(tmp_path.glob("out/.annofdr/logs/*worker*.err"))) > 2
    assert_same_results(tmp_path / "out/results.tsv.gz", finished)


def test_jobs_that_end_before_they_join_are_reported(slurm, configure, tmp_path):
    broken = configure(cluster=QUEUE | {"prologue": "exit 1"})
    assert "ended without joining" in cli("run", broken, env=slurm, ok=False)
    cli("submit", broken, env=slurm)
    until(lambda: not queue(slurm))
    assert "ended before the run began" in cli("status", tmp_path / "out", env=slurm)
    assert "Queued the driver" in cli("submit", broken, env=slurm)


def test_a_run_on_s3_gives_the_local_results_and_keeps_no_secret(example, finished, tmp_path_factory):
    with servers.s3(tmp_path_factory.mktemp("s3")) as (environment, store):
        for path in example.iterdir():
            store.put_file(path, f"study/in/{path.name}")
        command = """run --gwas s3://study/in/gwas.tsv.gz --segments s3://study/in/*_segments.bed.gz --components 6
            --trait s3://study/in/related.tsv.gz --ld s3://study/in/panel.bed --out s3://study/out"""
        printed = cli(*command.split(), env=environment)
        assert_same_results(io.BytesIO(store.cat_file("study/out/results.tsv.gz")), finished)
        assert store.cat_file("study/out/loci.tsv") == (finished / "loci.tsv").read_bytes()
        assert "Corrected coverage" in cli("finemap", "s3://study/out", "--signals", 1, env=environment)
        written = b"".join(store.cat(store.find("study/out")).values()) + printed.encode()
        assert environment["AWS_SECRET_ACCESS_KEY"].encode() not in written
        assert b"could not be drawn" not in written
        refused = cli(*command.split(), env=environment | {"AWS_SECRET_ACCESS_KEY": "wrong"}, ok=False)
        assert re.search("(?i)forbidden|denied|signature", refused)
