"""Whatever is granted is harmless, over random small graphs with state and dynamic shapes."""

import contextlib
import random

import pytest
import torch
from torch import nn
from torch.export import Dim

import pteron
from harness import Case, exported
from tolerances import assert_outputs

WIDTH, STEPS, STATES = 6, 16, 2

# Each takes two [rows, WIDTH] values, a matrix and a state. None is a copy or a view.
OPERATIONS = (
    lambda a, b, matrix, state: a + b,
    lambda a, b, matrix, state: a * b.sigmoid(),
    lambda a, b, matrix, state: a.tanh(),
    lambda a, b, matrix, state: a @ matrix,
    lambda a, b, matrix, state: (a @ matrix).relu() + b,
    lambda a, b, matrix, state: a.softmax(1),
    lambda a, b, matrix, state: a - b.mean(0, keepdim=True),
    lambda a, b, matrix, state: a * b.amax(1, keepdim=True).tanh(),
    lambda a, b, matrix, state: torch.cat([a[:, :2].sigmoid(), b[:, 2:]], 1),
    lambda a, b, matrix, state: (a.tanh() @ b.tanh().t()).softmax(1) @ b,
    lambda a, b, matrix, state: a + state,
)


class RandomGraph(Case):
    """Its outputs are every leaf, some inner values, and each state as it was before the run."""

    dynamic_shapes = ({0: Dim("rows", min=1, max=9)},)

    def __init__(self, seed, *, stateful):
        super().__init__()
        self.seed, self.stateful = seed, stateful
        self.matrices = nn.ParameterList(torch.randn(WIDTH, WIDTH) / 2 for _ in range(STEPS))
        for index in range(STATES):
            self.register_buffer(f"state{index}", torch.randn(WIDTH))

        dice = random.Random(seed)
        # Value 0 is the input, and step i makes value i + 1.
        self.steps = [
            (
                dice.choice(OPERATIONS),
                dice.randint(0, i),
                dice.randint(0, i),
                dice.randrange(STATES),
            )
            for i in range(STEPS)
        ]
        self.writes = dice.sample(range(1, STEPS + 1), STATES) if stateful else []
        read = {operand for _, *operands, _ in self.steps for operand in operands}
        self.leaves = sorted(set(range(1, STEPS + 1)) - read - set(self.writes))
        self.inner = dice.sample(sorted(read - {0}), 3)

    def extra_repr(self):
        return f"seed={self.seed}, stateful={self.stateful}"

    def examples(self):
        for rows in (9, 1, 4):
            yield (torch.randn(rows, WIDTH),)

    def forward(self, x):
        states = [self.get_buffer(f"state{index}") for index in range(STATES)]
        before = {f"state {index}": -states[index] for index in range(len(self.writes))}
        values = [x]
        for (operation, a, b, state), matrix in zip(self.steps, self.matrices, strict=True):
            values.append(operation(values[a], values[b], matrix, states[state]))
            if (made := len(values) - 1) in self.writes:
                written = states[self.writes.index(made)]
                written.copy_((written + values[made].mean(0)).sin())
        return {f"value {index}": values[index] for index in self.leaves + self.inner} | before


def granted_certificates(model, case):
    """Every liveness request for a leaf must be among them."""
    certificates = []
    for output in range(len(model.methods["forward"].outputs)):
        if output < len(case.leaves):
            certificates.append(model.certify(output, "liveness"))
        else:
            with contextlib.suppress(pteron.Error):
                certificates.append(model.certify(output, "liveness"))
        with contextlib.suppress(pteron.Error):
            certificates.append(model.certify(output, "strict"))
    return certificates


def bits(outputs):
    return [None if output is None else (output.shape, output.tobytes()) for output in outputs]


GRAPHS = [
    *((seed, True, None) for seed in range(5)),
    (8, True, "vulkan"),
    *((seed, False, "vulkan") for seed in (9, 10)),
]


@pytest.mark.parametrize(("seed", "stateful", "flow"), GRAPHS)
def test_kept_outputs_and_state_keep_their_bits(limits, seed, stateful, flow):
    case = RandomGraph(seed, stateful=stateful)
    with pteron.load(exported(case, flow)) as model, model.session() as normal:
        certificates = granted_certificates(model, case)
        assert any(certificate.proof == "strict" for certificate in certificates) != stateful

        runs = [(certificate, x) for certificate in certificates for (x,) in case.inputs()]
        random.Random(seed).shuffle(runs)
        # Each run's outputs show the state that the one before left, so a normal run comes last.
        for certificate, x in [*runs, (None, runs[0][1])]:
            x = torch.randn_like(x)  # A value left by an earlier run must not pass for this one's.
            expected = normal.run(x)
            assert_outputs(expected, case.expected(x))
            if certificate is not None:
                expected[certificate.output] = None
            with model.discarding(certificate):
                assert bits(model.run(x)) == bits(expected), certificate
            assert model.last_run.dispatches <= normal.last_run.dispatches
