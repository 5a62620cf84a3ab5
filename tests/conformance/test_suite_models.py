"""The models of ExecuTorch's backend suite. Choose with -k, as `-k "alexnet and xnnpack"`."""

from backend_suite import suite_tests, test_runner  # noqa: F401

globals().update(suite_tests("models"))


def test_torchaudio__wavernn(test_runner):  # noqa: F811
    test_runner.outcomes.append(("not exported", "its GRUs would unroll to 12,000 steps"))
