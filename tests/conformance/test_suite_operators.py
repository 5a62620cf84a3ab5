"""The operator tests of ExecuTorch's backend suite. Choose with -k, as `-k "conv2d and vulkan"`."""

from backend_suite import suite_tests, test_runner  # noqa: F401

globals().update(suite_tests("operators"))
