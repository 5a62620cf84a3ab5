import numpy as np
import pytest
from command import FASHION, ROOT, compile_c, invoke, report, succeed


@pytest.mark.parametrize("name", ["ankle_boot.png", "ankle_boot.npy"])
def test_the_demo_agrees_with_pytorch(name):
    flags = ("-i", FASHION / name, "--labels", FASHION / "labels.txt")
    [output] = report("run", FASHION / "model.pte", *flags)["outputs"]
    np.testing.assert_allclose([output["values"]], np.load(FASHION / "expected.npy"), atol=1e-3)
    [classes] = output["top"]
    assert len(classes) == 5
    assert classes[0]["label"] == "Ankle boot"


def test_the_c_example_sees_trousers(tmp_path):
    program = compile_c(tmp_path / "classify", ROOT / "examples/c/classify.c")
    trouser = (FASHION / "labels.txt").read_text().splitlines().index("Trouser")
    assert succeed(FASHION / "model.pte", program=program) == f"class {trouser}\n"

    failed = invoke(tmp_path / "absent.pte", program=program)
    assert failed.returncode == 1
    assert "absent.pte" in failed.stderr
