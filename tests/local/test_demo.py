"""The demo on a machine with no Docker, no Java and no Triton, where every fallback is taken."""

import platform
import re
import shutil

import httpx
import pytest
from rich.console import Console

from doorstep import demo
from doorstep.demo.traffic import CALM_DAYS, ORDERS_A_DAY
from doorstep.local.process import free_port, wait_until
from tests import hotspot_records


@pytest.mark.timeout(300)
def test_the_live_demo_says_what_stands_in_and_opens_the_theft_alert_on_the_map(
    bundle_dir, monkeypatch, capsys, tmp_path
):
    def alerts_on_the_map():
        reply = httpx.get(f"http://127.0.0.1:{port}/v1/alerts", trust_env=False, timeout=60)
        return [alert["alert_id"] for alert in reply.json()["alerts"]]

    def look_and_press_ctrl_c(_, alert):
        announced.append(alert)
        wait_until(lambda: alert["alert_id"] in alerts_on_the_map(), "the map's alert", 60)
        raise KeyboardInterrupt

    port, announced = free_port(), []
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("DOORSTEP_NAMESPACE", "not for the demo!")
    monkeypatch.setattr(platform, "machine", lambda: "arm64")
    monkeypatch.setattr(demo, "train_bundle", lambda _, out: shutil.copytree(bundle_dir, out))
    monkeypatch.setattr(demo, "LIVE_SPEED", 16 * demo.LIVE_SPEED)
    monkeypatch.setattr(demo.report, "show_alert", look_and_press_ctrl_c)

    demo.run_demo(docker=False, keep=None, map_port=port)

    results, progress = capsys.readouterr()
    assert [(alert["state"], alert["label"]) for alert in announced] == [("open", "lost")]
    for notice in ("are simulated", "in-memory cluster", "in place of Triton"):
        assert notice in progress
    assert f"All {CALM_DAYS * ORDERS_A_DAY + 2:,} orders" in results
    pairs = re.findall(r"typed +(.+?) *\n +clean +(.+?) *\n", results)
    assert sum(typed != clean for typed, clean in pairs) >= 3
    assert len(re.findall(r"^ +89[0-9a-f]{13} ", results, re.MULTILINE)) == 6


def test_alerts_on_a_cell_and_on_one_inside_it_read_differently(capsys):
    alerts = [hotspot_records.alert() | {"resolution": resolution} for resolution in (7, 8)]
    demo.report.show_alerts(Console(width=200), alerts)
    assert re.findall(r"Elm \((.+?) across", capsys.readouterr().out) == ["2.8 km", "1.1 km"]


def test_the_demo_does_not_overwrite_a_folder(doorstep, tmp_path):
    (tmp_path / "bundle").mkdir()
    result = doorstep("demo", "--keep", "bundle", "--docker=never")
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "exists already" in result.stderr
