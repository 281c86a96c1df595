import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from support import CARETUNE, SMALL, patients, write_study

pytestmark = pytest.mark.slow


@pytest.fixture
def page(request):
    """With SCREENSHOTS naming a folder, each test leaves a picture there."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(viewport={"width": 1150, "height": 900})
        yield page
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{request.node.name}.png"), full_page=True)


@pytest.mark.parametrize("name", ["binary", "multiclass", "nested"])
def test_the_report_opens_with_no_error_or_request(name, request, page):
    report, complaints, requests = request.getfixturevalue(name).path / "report.html", [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.on("request", lambda sent: requests.append(sent.url))
    page.goto(report.as_uri())
    expect(page.locator(".verdict")).to_contain_text("held-out AUC")
    assert page.locator("svg[role=img]").count() > 10
    assert not complaints
    assert requests == [report.as_uri()]


@contextmanager
def tensorboard(run):
    """Yields its address, once it has read the files."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    where = ["--logdir", run / "tensorboard", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen([Path(CARETUNE).with_name("tensorboard"), *where]) as board:
        try:
            for _ in range(300):
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.2)
            time.sleep(3)
            yield f"http://127.0.0.1:{port}/"
        finally:
            board.terminate()


def test_hparams_opens_with_the_best_first_and_a_line_for_every_run(binary, page):
    with tensorboard(binary.path) as address:
        page.goto(f"{address}#hparams")
        table = page.locator("tf-hparams-table-view")
        expect(table).to_contain_text(f"01 {binary.trials.model[0]}", timeout=60_000)
        for heading in ("model", "status", "layers", "learning_rate", "cv/log_loss"):
            expect(table.get_by_text(heading, exact=True)).to_be_attached()
        page.get_by_text("Parallel Coordinates View").click()
        expect(page.locator("tf-hparams-parallel-coords-plot g.foreground path")).to_have_count(len(binary.trials))


@pytest.mark.parametrize(
    ("tab", "shown"), [("scalars", "loss/validation"), ("hparams", "learning_rate")], ids=["scalars", "hparams"]
)
def test_tensorboard_shows_a_live_run(tab, shown, page, tmp_path):
    models = {
        "ann": {"layers": "8", "epochs": [30, 100_000], "learning_rate": [0.0001, 0.0003, 0.001], "batch_size": 4}
    }
    study = write_study(tmp_path, patients(), SMALL | {"models": models})
    with subprocess.Popen([CARETUNE, "run", study, "--out", tmp_path / "run"]) as run:
        try:
            while run.poll() is None and not list(tmp_path.glob("run/tensorboard/*/events.*")):
                time.sleep(0.2)
            with tensorboard(tmp_path / "run") as address:
                page.goto(f"{address}#{tab}")
                expect(page.get_by_text(shown).locator("visible=true").first).to_be_visible(timeout=60_000)
                page.wait_for_timeout(2000)
                assert run.poll() is None
        finally:
            run.terminate()
