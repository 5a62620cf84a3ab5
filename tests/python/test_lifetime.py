"""Long use: memory stays flat, and threads do not wait for each other."""

import gc
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import torch
from torch import nn
from torch.export import Dim

import pteron
from harness import Case, assert_matches, exported

# A software adapter's memory is the process's too. Allocators keep a little that is free.
FLAT_BYTES = 8 << 20


class Block(Case):
    dynamic_shapes = ({0: Dim("rows", min=1, max=1100)},)

    def __init__(self):
        super().__init__()
        self.wide = nn.Linear(8, 64)
        self.table = nn.Parameter(torch.randn(4096, 64))

    def examples(self):
        yield (torch.randn(1100, 8),)

    def forward(self, x):
        rows = self.table.narrow(0, 0, x.shape[0])
        return {"y": (self.wide(x) + rows).softmax(1), "table": self.table[-3:] * x[0, 0]}


def resident_bytes():
    gc.collect()
    return psutil.Process().memory_info().rss


def test_1000_new_shapes_leave_memory_flat():
    case = Block()
    with pteron.load(exported(case)) as model:

        def run_each(row_counts):
            for rows in row_counts:
                assert_matches(model, case, [(torch.randn(rows, 8),)])

        run_each(range(1100, 0, -11))
        host, gpu = resident_bytes(), model.last_run.activation_bytes
        # Falling sizes, since rising ones leave megabytes of holes in malloc's heap.
        run_each(rows for rows in range(1100, 0, -1) if rows % 11)
        assert model.last_run.activation_bytes < 1.05 * gpu
        assert resident_bytes() - host < FLAT_BYTES


def test_only_the_latest_plans_are_kept():
    with pteron.load(exported(Block())) as model:
        for rows in range(1100, 1000, -10):
            model.run(torch.randn(rows, 8))
        model.run(torch.randn(1020, 8))
        assert model.last_run.allocations == 0
        model.run(torch.randn(1100, 8))
        assert model.last_run.allocations > 0


def test_100_loads_leave_memory_flat():
    case = Block()
    path, runs = exported(case), [(torch.randn(9, 8),)]

    def cycle(count):
        for turn in range(count):
            model = pteron.load(path)
            assert_matches(model, case, runs)
            if turn % 2:  # The others are left to the collector.
                model.close()

    cycle(10)
    before = resident_bytes()
    cycle(100)
    assert resident_bytes() - before < FLAT_BYTES


def test_threads_run_sessions_of_one_model_at_changing_shapes():
    case = Block()
    runs = [[(torch.randn(1 + 37 * i + first, 8),) for i in range(25)] for first in range(4)]
    with pteron.load(exported(case)) as model, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda own: assert_matches(model.session(), case, own), runs))


def test_a_run_does_not_hold_up_other_sessions():
    case = Block()
    inside, may_leave = threading.Event(), threading.Event()

    class SlowInput:
        def __array__(self, dtype=None, copy=None):
            inside.set()
            assert may_leave.wait(60)
            return torch.ones(2, 8).numpy()

    with pteron.load(exported(case)) as model, ThreadPoolExecutor(1) as pool:
        other = model.session()
        held = pool.submit(model.run, SlowInput())
        assert inside.wait(60)
        assert_matches(other, case)
        may_leave.set()
        held.result()


def test_python_goes_on_while_a_run_waits_for_the_gpu():
    ticks = 0
    with pteron.load(exported(Block())) as model, ThreadPoolExecutor(1) as pool:
        x = torch.randn(1100, 8).numpy()
        interval = sys.getswitchinterval()
        sys.setswitchinterval(1000)  # A thread now gives up the GIL only by choice.
        try:
            running = pool.submit(lambda: [model.run(x) for _ in range(20)])
            while not running.done():
                time.sleep(1e-4)
                ticks += 1
        finally:
            sys.setswitchinterval(interval)
    assert ticks > 5
