import os
import subprocess
import sys

import pytest

PROBE = """
import sys
from doorstep.cli import doorstep
doorstep.main([sys.argv[1], "--help"], standalone_mode=False)
import numpy, threadpoolctl
print({pool["num_threads"] for pool in threadpoolctl.threadpool_info()})
"""


@pytest.mark.parametrize("command", ["backtest", "enrich", "replay", "worker"])
def test_numeric_libraries_get_one_thread_though_a_settings_file_loads_every_command(
    command, tmp_path
):
    (tmp_path / "doorstep.toml").write_text('broker = "localhost:1"\n')
    environment = {name: value for name, value in os.environ.items() if "NUM_THREADS" not in name}
    printed = subprocess.check_output(
        [sys.executable, "-c", PROBE, command], cwd=tmp_path, env=environment, text=True
    )
    assert printed.splitlines()[-1] == "{1}"
