"""Generated kernels against CPython. TERNA_TEST_SEED and TERNA_TEST_SCALE make longer runs."""

import os
import random
import runpy
from pathlib import Path

import numpy as np
import pytest
from differential import arguments, campaign, compare
from differential.writing import PRELUDE, Program

import terna

SEED = int(os.environ.get("TERNA_TEST_SEED", "0")) << 32
COUNT = int(150 * float(os.environ.get("TERNA_TEST_SCALE", "1")))
REGRESSIONS = sorted(Path(__file__).with_name("regressions").glob("*.py"))


@pytest.mark.parametrize("generator", campaign.GENERATORS)
def test_generated_kernels_match_cpython(generator):
    run = campaign.Campaign(generator)
    refused = 0
    for seed in range(SEED, SEED + COUNT):
        program, failure = run.check(seed)
        if failure and failure.kind != "refusal":
            pytest.fail(f"seed {seed}:\n{campaign.shrunk(program, failure)}", pytrace=False)
        refused += bool(failure)
    print(run.summary())
    assert refused < 0.15 * COUNT
    assert (
        run.counts["calls that the rule for merges changes"]
        < 0.02 * run.counts["calls that return"]
    )


@pytest.mark.parametrize("path", REGRESSIONS, ids=lambda path: path.stem)
def test_regression(path):
    calls = [runpy.run_path(path)["arguments"]()] * len(arguments.PLACEMENTS)
    settings = compare.builds(random.Random(0)) + [{"skip": [name]} for name in compare.PASSES]
    report = compare.isolated(Program(path.read_text(), calls), settings, arguments.PLACEMENTS)
    assert report.failure is None
    assert report.counts["runs"]


def plant(monkeypatch, right, wrong):
    """Makes the compiler see `wrong` wherever a kernel says `right`."""
    honest = terna.compile
    monkeypatch.setattr(
        terna, "compile", lambda text, name: honest(text.replace(right, wrong), name)
    )


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        (" < best", " <= best"),
        ("range(n)", "range(n - n % 8)"),
        ("+ 1]", "+ 1 - n]"),
        ("abs(", "("),
    ],
    ids=["a tie broken the wrong way", "a lost tail", "a dropped check", "a wrong operator"],
)
def test_planted_faults_are_found(monkeypatch, right, wrong):
    plant(monkeypatch, right, wrong)
    run = campaign.Campaign("loops")
    sources = ((seed, run.program(seed).source) for seed in range(3000))
    failures = (run.check(seed)[1] for seed, source in sources if right in source)
    assert any(failure and failure.kind == "mismatch" for failure in failures)


def test_a_failure_shrinks(monkeypatch):
    plant(monkeypatch, "x < best", "x <= best")
    source = """def kernel(a, t, n):
    best, at, count = 99, 0, 0
    for i, x in enumerate(a[:n]):
        if x > t * 2:
            count += 1
        if x < best:
            best, at = x, i
    return at, count
"""
    program = Program(PRELUDE + source, [(np.arange(90) % 7, 1, 90)])
    failure = compare.isolated(program, [{"exact_merges": True}], ["end"]).failure
    small = campaign.shrunk(program, failure)
    assert "x < best" in small and "count += 1" not in small
    names = {}
    exec(small, names)
    assert names["arguments"]()[0].size <= 3


@pytest.mark.parametrize(
    ("fault", "detail"),
    [("__import__('os').abort()", "status -6"), ("any(iter(int, 1))", "hang")],
)
def test_a_crash_or_a_hang_is_survived(monkeypatch, fault, detail):
    monkeypatch.setattr(compare, "CPU_SECONDS", 0.1)
    program = Program(f"import faulthandler\nfaulthandler.disable()\n{fault}", [()])
    assert compare.isolated(program, [{}], ["end"]).failure.detail.startswith(detail)
