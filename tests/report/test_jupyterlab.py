"""The cluster notebook under Run All in a real JupyterLab, whose dashboard goes through the server's proxy."""

import json
import os
import re
import shutil
import sys
import urllib.request

import pytest
from playwright.sync_api import expect

import servers
from conftest import ROOT

TOKEN = "a-token-of-the-test"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
PATIENCE = 200_000
TASK_NAMES = "() => Bokeh.documents.flatMap(d => [...d.all_models]).flatMap(m => [...(m.data?.name ?? [])])"


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """Its address, which has a prefix as under JupyterHub."""
    (port,) = servers.free_ports(1)
    shutil.copy(ROOT / "notebooks/cluster.ipynb", tmp_path)
    for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path / ".jupyter"))
    monkeypatch.setenv("PATH", f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}")
    settings = tmp_path / ".jupyter/lab/user-settings/@jupyterlab"
    for plugin, values in {
        "notebook-extension/tracker": {"windowingMode": "none"},
        "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    }.items():
        (settings / plugin).parent.mkdir(parents=True)
        (settings / f"{plugin}.jupyterlab-settings").write_text(json.dumps(values))
    flags = [f"--port={port}", f"--IdentityProvider.token={TOKEN}", "--ServerApp.base_url=/user/me/"]
    flags += ["--ip=127.0.0.1", "--no-browser", "--allow-root", "--expose-app-in-browser"]
    flags += ["--LabApp.extension_manager=readonly"]
    address = f"http://127.0.0.1:{port}/user/me/"

    def is_up():
        try:
            return DIRECT.open(f"{address}api")
        except OSError:
            return False

    with servers.daemons(tmp_path) as start:
        server = start(sys.executable, "-m", "jupyterlab", *flags)
        servers.until(is_up)
        yield address
        shutdown = urllib.request.Request(f"{address}api/shutdown?token={TOKEN}", method="POST")
        DIRECT.open(shutdown)  # a server that is killed leaves its kernel running
        server.wait(60)


def test_run_all_shows_a_run_from_start_to_finish(lab, browser, tmp_path):
    context, elsewhere = browser.new_context(viewport={"width": 1400, "height": 1100}), []
    # As if the server were on another machine: the browser reaches nothing else.
    context.route(
        lambda url: not url.startswith(lab), lambda route: (elsewhere.append(route.request.url), route.abort())
    )
    page = context.new_page()
    page.set_default_timeout(PATIENCE)
    page.goto(f"{lab}lab/tree/cluster.ipynb?token={TOKEN}")
    page.get_by_text("| Idle").wait_for()
    page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")

    panel = page.locator(".widget-html-content")
    expect(panel).to_contain_text("Running for", timeout=PATIENCE)
    frame = page.locator(".jp-OutputArea iframe").last.element_handle().content_frame()
    frame.wait_for_function(f"() => window.Bokeh && ({TASK_NAMES})().some(name => name.startsWith('cfdr_PC'))")
    assert re.fullmatch(rf"{lab}proxy/\d+/individual-task-stream", frame.url)
    expect(panel).to_contain_text(re.compile(r"Finished after \d+ s\.Loci at 5e-8: \d+ from p"), timeout=PATIENCE)
    page.get_by_text("Cancelled after").wait_for()
    assert page.locator(".jp-OutputArea img").count() == 1
    assert page.locator("[data-mime-type='application/vnd.jupyter.stderr']").all_inner_texts() == []

    with context.expect_page() as opened:
        page.get_by_text("Open the report").click()
    opened.value.wait_for_selector("#locus[data-ready]")
    groups = context.new_page()
    assert groups.goto(frame.url.replace("individual-task-stream", "groups")).status == 200

    page.evaluate("void jupyterapp.shell.currentWidget.sessionContext.session.kernel.requestExecute({code: 'close()'})")
    page.get_by_text("The cluster has closed").wait_for()
    assert elsewhere == []
    context.close()
