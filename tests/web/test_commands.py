import signal
import subprocess
import sys

import httpx

from doorstep.completion import Completer


def test_complete_prints_three_lines_and_nothing_else(doorstep, bundle_dir, pipeline):
    done = doorstep("complete", "25 m", "--bundle", str(bundle_dir), "--near", "41.78,-72.52")
    wanted = Completer.of(bundle_dir, pipeline.models).complete("25 m", point=(41.78, -72.52))
    assert len(wanted) == 3
    assert done.stdout.splitlines() == [suggestion.text for suggestion in wanted]


def test_serve_prints_its_url_and_stops_on_sigterm(bundle_dir):
    command = [sys.executable, "-m", "doorstep", "serve", "--bundle", bundle_dir, "--port", "0"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as run:
        try:
            url = run.stdout.readline().strip()
            reply = httpx.get(f"{url}/v1/complete?q=25+m", timeout=60, trust_env=False)
        finally:
            run.terminate()
        assert run.communicate(timeout=60) == ("", "")
    assert url.startswith("http://127.0.0.1:")
    assert reply.json()["suggestions"]
    assert run.returncode in (0, -signal.SIGTERM)


def test_serve_without_torch_or_triton_names_the_extra_at_once(doorstep, bundle_dir, tmp_path):
    (tmp_path / "torch.py").write_text("raise ModuleNotFoundError(name='torch')")
    done = doorstep("serve", "--bundle", bundle_dir, "--port", 0)
    assert (done.returncode, done.stdout) == (1, "")
    assert "install Doorstep with its [torch] extra" in done.stderr


def test_serve_refuses_other_addresses_without_a_token(doorstep, bundle_dir):
    done = doorstep("serve", "--bundle", str(bundle_dir), "--host", "0.0.0.0")
    assert done.returncode == 1
    assert done.stderr == "doorstep: listening on 0.0.0.0 needs a token: set DOORSTEP_TOKEN\n"
