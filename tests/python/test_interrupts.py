"""Ctrl-C ends a long run."""

import asyncio
import contextlib
import signal
import time

import pytest
import torch
from torch.export import Dim

import pteron
from harness import Case, assert_matches, exported


class Products(Case):
    """At its largest, each product takes a software adapter a minute, and all a GPU a second."""

    dynamic_shapes = ({0: Dim("size", max=5600)},)

    def examples(self):
        yield (torch.rand(8),)

    def forward(self, x):
        y = x[:, None] * x
        for _ in range(100):
            y = (y @ y).tanh()
        return {"sum": y.sum()}


@contextlib.contextmanager
def signalled(handler):
    before = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.3)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


LONG = torch.ones(5600)


def test_ctrl_c_ends_a_run_within_one_product():
    with pteron.load(exported(Products())) as model:
        for _ in range(2):  # The first also compiles.
            start = time.monotonic()
            with pytest.raises(KeyboardInterrupt), signalled(signal.default_int_handler):
                model.run(LONG)
        assert time.monotonic() - start < 4
        assert_matches(model, Products())


def test_a_servers_client_that_leaves_ends_a_run():
    from pteron._serve.worker import Worker

    async def leave(model):
        worker = Worker()
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(worker.gather(model.run(x) for x in [LONG]), 0.3)
        return await worker.gather(model.run(x) for x in [LONG[:8]])

    with pteron.load(exported(Products())) as model:
        for _ in range(2):  # The first also compiles.
            start = time.monotonic()
            assert asyncio.run(leave(model))
        assert time.monotonic() - start < 4


def test_a_handler_can_close_the_model_but_not_run_it():
    model = pteron.load(exported(Products()))
    with (
        pytest.raises(pteron.ArgumentError, match="signal handler"),
        signalled(lambda *_: model.run(LONG)),
    ):
        model.run(LONG)

    def close_and_exit(*_):
        model.close()
        raise SystemExit

    with pytest.raises(SystemExit), signalled(close_and_exit):
        model.run(LONG)
    with pytest.raises(pteron.ArgumentError, match="closed"):
        model.run(LONG)
