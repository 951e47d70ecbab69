import re

import pytest
from support.shared_data import REPOSITORY

EXAMPLES = re.findall(r"```python\n(.*?)```", (REPOSITORY / "docs/reference/registry.md").read_text(), flags=re.DOTALL)


@pytest.mark.parametrize("example", EXAMPLES, ids=["first", "mujoco"])
def test_the_examples_run(example):
    if "mujoco" in example:
        pytest.importorskip("mujoco", reason="needs MuJoCo: pip install cell-scene[mujoco]")
    names = {}
    exec(example, names)
    assert names["snapshot"].trusted
