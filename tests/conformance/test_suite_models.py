"""The models of ExecuTorch's backend suite. Choose with -k, as `-k "alexnet and xnnpack"`."""

from backend_suite import suite_tests, test_runner  # noqa: F401

globals().update(suite_tests("models"))
# Its GRUs unroll to thousands of steps, and the suite itself skips it for timing out.
del globals()["test_torchaudio__wavernn"]
