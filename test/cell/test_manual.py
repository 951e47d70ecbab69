"""The manual's module names files that the page does not show, so they are written here."""

import re

from support.cells import CellFiles, codes, joint, link
from support.shared_data import REPOSITORY


def test_the_manual_s_module_loads(tmp_path):
    blocks = re.findall(r"```yaml\n(.*?)```", (REPOSITORY / "docs/cell-files.md").read_text(), re.DOTALL)
    files = CellFiles(tmp_path)
    module = files.path_of(files.module("stop"))
    module.write_text(blocks[-1].replace("com.acme.pin@1.0.0", files.component("pin")))
    urdf = link("body") + link("pin") + joint("lift", "prismatic", "body", "pin", limits=(0, 0.012))
    module.with_name("stop.urdf").write_text(f"<robot>{urdf}</robot>")
    assert codes(module) == []
