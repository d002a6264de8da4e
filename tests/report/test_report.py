"""The report and the dashboard, in a real browser; the plots; the monitor; the notebooks."""

import sys
import time

import nbclient
import nbformat
import numpy as np
import pytest

import annofdr
from annofdr import Monitor, plot
from annofdr.api.inputs import settings_key
from annofdr.engine.status import Cancelled, Status, write_status
from annofdr.io.files import locate
from annofdr.store.run import Run
from conftest import ROOT, cli, open_report, table


def test_the_t1d_report_works_offline(shared, browser, tmp_path):
    data, out = shared / "data", tmp_path / "t1d"
    flags = ["--segments", data / "roadmap/E*.bed.gz", "--covariate", "DGF", "--covariate", "H3K27ac"]
    printed = cli("run", "--gwas", data / "t1d/t1d.tsv.gz", *flags, "--trait", data / "t1d/ra.tsv.gz", "--out", out)
    assert "113,543 used, 0 skipped" in printed
    page = open_report(browser, out / "report.html")
    assert page.locator(".finding").inner_text() in printed
    assert page.locator(".finding").bounding_box()["y"] < 200
    assert page.locator("img").count() >= 7
    assert "using p-values alone" in page.content()
    assert (out / "report.html").stat().st_size < 5e6


def test_hostile_text_stays_text(basic, example, client, browser, tmp_path):
    attack = r"<img src=x onerror=alert(1)>$$\bad{$$"
    rows = table(example / "gwas.tsv.gz").assign(id=lambda rows: "=" + rows.id + attack)
    rows[attack] = np.where(rows.pos % 2, attack, "b")
    rows.to_csv(file := tmp_path / f"{attack}.tsv", sep="\t", index=False)
    annofdr.run(**basic | {"gwas": file}, covariate=attack, estimator="empirical", out=tmp_path / "out", client=client)
    page = open_report(browser, tmp_path / "out/report.html")
    assert attack in page.locator("h1").inner_text()
    assert "empirical conditional FDR" in page.content()
    assert attack in page.locator("#locus .about").inner_text()
    for name in ("results.tsv.gz", "loci.tsv"):
        assert table(tmp_path / "out" / name).id.str.startswith("'=").all()


def test_a_failed_plot_does_not_cost_the_tables(basic, client, tmp_path, monkeypatch):
    monkeypatch.setattr(plot, "scree", lambda results, ax: 1 / 0)
    with pytest.warns(UserWarning, match="'scree' could not be drawn"):
        annofdr.run(**basic, out=tmp_path, client=client)
    page = (tmp_path / "report.html").read_text()
    assert "ZeroDivisionError" in page
    assert page.count("<img") > 4
    assert (tmp_path / "results.tsv.gz").exists()


def test_a_broken_matplotlib_does_not_cost_the_tables(basic, client, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "annofdr.report.figures", None)
    with pytest.warns(UserWarning, match="figures could not be drawn: ModuleNotFoundError"):
        annofdr.run(**basic, out=tmp_path / "out", client=client)
    assert len(table(tmp_path / "out/results.tsv.gz")) == 24_000


def test_the_demo_gains_true_loci_and_its_shifted_control_does_not(tmp_path):
    lines = cli("demo", "--out", tmp_path / "demo").splitlines()
    (true_p, false_p), (true_v, false_v) = (map(int, line.split()[-2:]) for line in lines if line.startswith("5e-8"))
    assert true_v > true_p
    assert false_v <= false_p + 1
    score = Run.open(tmp_path / "demo").summary.score
    from_p, *_, from_v = score.loci_by_step
    assert abs(score.loci_shifted - from_p) <= 2 < from_v - from_p
    by_threshold, _, by_fdr = ([*map(int, line.split()[-2:])] for line in lines if line.startswith(("p at", "v at")))
    assert by_fdr[0] > 2 * by_threshold[0]
    assert by_fdr[1] < 0.08 * sum(by_fdr)
    assert "Finished" in cli("status", tmp_path / "demo")
    assert "manhattan.svg" in cli("figures", tmp_path / "demo", "--format", "svg")


def test_the_dashboard_shows_the_steps_of_a_run(basic, client, browser, tmp_path):
    monitor = Monitor.submit(**basic | {"components": 20}, out=tmp_path, client=client)
    page = browser.new_page()
    page.goto(monitor.dashboard("status").src)
    page.wait_for_selector("canvas")
    names = """() => Bokeh.documents.flatMap(d => [...d.all_models]).flatMap(m => [...(m.data?.name ?? [])])"""
    page.wait_for_function(f"({names})().some(name => name.startsWith('cfdr_PC'))", timeout=60_000)
    page.close()  # it would keep a core busy with every later test's tasks
    assert monitor.result().sizes["variants"] == 24_000
    assert set(monitor.status.steps_done.values()) == {20 + 6 + 1}  # the components, the segmentations, tagging
    assert "title='PC20'" in monitor._repr_html_()


def test_a_run_can_be_cancelled_and_resumed_and_holds_its_folder(basic, client, tmp_path):
    blockers = [client.submit(time.sleep, 2.5, pure=False) for _ in range(sum(client.nthreads().values()))]
    monitor = Monitor.submit(**basic, out=tmp_path, client=client)
    monitor.dashboard()
    with pytest.raises(annofdr.InputError, match="Another run"):
        annofdr.run(**basic, out=tmp_path, client=client)
    Monitor(tmp_path).cancel()
    with pytest.raises(Cancelled):
        monitor.result()
    assert Monitor(tmp_path).status.state == "cancelled"
    assert not (tmp_path / "results.tsv.gz").exists()
    client.gather(blockers)
    assert Monitor.submit(**basic, out=tmp_path, client=client).wait() == "finished"


def test_submitting_twice_attaches_and_the_panel_follows_the_run_to_its_end(example, client, tmp_path):
    settings = {"gwas": example / "gwas.tsv.gz", "out": tmp_path, "client": client}
    blockers = [client.submit(time.sleep, 2, pure=False) for _ in range(sum(client.nthreads().values()))]
    first, second = Monitor.submit(**settings), Monitor.submit(**settings)
    with pytest.raises(annofdr.InputError, match="other settings"):
        Monitor.submit(**settings, threshold=1e-6)
    second.cancel()
    assert repr(first).startswith(("Cancelling…", "Cancelled"))
    assert first.wait() == "cancelled"
    client.gather(blockers)
    monitor = Monitor.submit(**settings)
    assert monitor.wait() == "finished"
    shown, updated = monitor._repr_html_(), monitor.status.updated
    assert shown.index("v equals p") < shown.index("Loci at 5e-8") < shown.index((tmp_path / "report.html").as_uri())
    assert "v equals p" in repr(Monitor(tmp_path))
    time.sleep(0.01)
    assert monitor.status.updated == updated


def test_a_run_that_is_asked_to_stop_says_so_and_one_of_another_process_is_attached_to(example, tmp_path):
    settings = {"gwas": example / "gwas.tsv.gz", "out": tmp_path}
    write_status(locate(tmp_path), Status(settings=settings_key(annofdr.Config.load(**settings))))
    monitor = Monitor.submit(**settings)
    assert repr(monitor).startswith("Running for")
    monitor.cancel()
    assert repr(monitor).startswith("Cancelling…")
    assert [path.name for path in tmp_path.iterdir()] == [".annofdr"]


@pytest.mark.parametrize("name", ["walkthrough", "calibration"])  # the third is run in JupyterLab
def test_the_notebooks_run(name, tmp_path):
    notebook = nbformat.read(ROOT / f"notebooks/{name}.ipynb", 4)
    nbclient.NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    assert any("image/png" in output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", []))
