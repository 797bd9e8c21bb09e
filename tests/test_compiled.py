"""The compiled modules do what their sources do, and never stand in for newer ones."""

import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path
from zlib import crc32

import pytest

from doorstep import Enricher
from doorstep.common.compiled import COMPILED_FROM, PACKAGE
from doorstep.match import matcher
from doorstep_training.noise import add_noise
from tests.towns import indian_door, us_door

TESTS = Path(__file__).parent
UNCOMPILED = """
import json, sys
from doorstep.common.compiled import use_sources
use_sources()
from doorstep import Enricher
from doorstep.match import matcher
assert matcher.__file__.endswith(".py")
bundle, texts, countries = json.load(sys.stdin)
json.dump(Enricher(bundle).enrich_many(texts, countries=countries), sys.stdout)
"""


def python(code, **options):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, capture_output=True, text=True, check=True, **options)


@pytest.mark.slow
def test_compiled_and_uncompiled_code_give_the_same_records():
    if matcher.__file__.endswith(".py"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the matcher is not compiled")
    files = sorted(TESTS.glob("*/cases/*.jsonl"))
    cases = [json.loads(line) for path in files for line in path.read_text("utf-8").splitlines()]
    assert cases
    doors = [us_door(number) for number in range(100, 200)]
    doors += [indian_door(number, "Lotus Hospital", "Kothrud") for number in range(20)]
    rng = random.Random(0)
    cases += [{"address": add_noise(text, rng)} for text, *_ in doors]
    texts, countries = ([case.get(name) for case in cases] for name in ("address", "country"))
    bundle = str(TESTS / "formats" / "bundle-3")
    uncompiled = json.loads(python(UNCOMPILED, input=json.dumps([bundle, texts, countries])).stdout)
    assert Enricher(bundle).enrich_many(texts, countries=countries) == uncompiled


def test_an_edited_source_is_run_in_place_of_what_was_compiled_from_it(tmp_path):
    (package := tmp_path / "doorstep").mkdir()
    (package / "common").mkdir()
    for name in ("__init__.py", "common/__init__.py", "common/compiled.py", "common/errors.py"):
        shutil.copy(PACKAGE / name, package / name)
    (package / "part.py").write_text("as_compiled = True")
    (package / "part.so").touch()
    (package / COMPILED_FROM.name).write_text(json.dumps({"part.py": crc32(b"as_compiled = True")}))
    code = "import importlib.util as util; print(util.find_spec('doorstep.part').origin, end='')"

    before = python(code, cwd=tmp_path)
    assert (Path(before.stdout).name, before.stderr) == ("part.so", "")
    (package / "part.py").write_text("as_compiled = False")
    after = python(code, cwd=tmp_path)
    assert Path(after.stdout).name == "part.py"
    assert "doorstep/part.py has changed" in after.stderr
