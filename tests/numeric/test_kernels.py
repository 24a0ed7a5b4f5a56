"""Kernels run as plain Python until compiling pays, and give the same results either way."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from buyagain.numeric.kernels import Kernel


def output_of(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.check_output(command, env=os.environ | environment, text=True)


def test_every_models_kernels_give_the_same_bits_either_way():
    found = json.loads(output_of("-m", "tests.both_ways", BUYAGAIN_THREADS="1"))

    assert len(found["called"]) > 40
    assert found["different"] == []


def test_a_small_export_is_fitted_and_answered_with_nothing_compiled(tmp_path):
    rows = [f"c{n % 20},p{n % 2},2025-{1 + n // 7:02}-{1 + n % 28:02}" for n in range(38)]
    (orders := tmp_path / "orders.csv").write_text("\n".join(["customer,product,date", *rows]))
    model, cache = tmp_path / "model", {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    output_of("-m", "buyagain", "fit", orders, "--out", model, **cache)
    question = "-m", "buyagain", "recommend", model
    answer = output_of(*question, **cache)

    assert not list(tmp_path.rglob("*.nbc"))
    assert "c4" in answer
    assert answer == output_of(*question)


def add_inverses(totals, count):
    totals[0] += 1
    for number in range(count, -1, -1):
        totals[1] += 1 / number


@pytest.fixture
def new_kernel(monkeypatch, tmp_path):
    monkeypatch.setattr("numba.core.config.CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(Kernel, "patience", 0.1)
    return Kernel(add_inverses)


def test_a_large_input_is_compiled_at_once_and_a_small_one_after_many_calls(new_kernel):
    totals = np.zeros(2)
    new_kernel(totals, -1)
    assert not new_kernel.signatures

    new_kernel(np.zeros(100_000, np.float32), -1)
    assert len(new_kernel.signatures) == 1

    for _ in range(100):
        new_kernel(totals, -1)
    assert len(new_kernel.signatures) == 2
    assert totals[0] == 101


def test_what_python_refuses_to_divide_is_done_again_in_machine_code(new_kernel):
    totals = np.zeros(2)
    new_kernel(totals, 3)

    assert totals.tolist() == [1, np.inf]
