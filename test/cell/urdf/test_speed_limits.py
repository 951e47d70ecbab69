import pytest
from support.cells import copy_example
from support.urdf_text import joint, link, read_text, robot

from cell_scene import load_cell


@pytest.mark.parametrize("kind", ["prismatic", "continuous"])
@pytest.mark.parametrize(
    ("attribute", "expected"),
    [('velocity="2.5"', 2.5), ('velocity="0"', None), ('velocity="-1"', None), ('velocity="TODO"', None), ("", None)],
)
def test_the_velocity_of_a_limit_is_the_speed_limit(tmp_path, kind, attribute, expected):
    limit = f'<limit lower="0" upper="1" {attribute}/>'
    fragment, findings = read_text(tmp_path, robot(link("base"), link("jaw"), joint("j", "base", "jaw", kind, limit)))
    assert findings == []
    assert fragment.joints["j"].speed_limit == expected


def test_the_speed_limit_survives_placement(tmp_path):
    cell = load_cell(copy_example(tmp_path))
    assert all(cell.kinematics.movable[column].speed_limit for column in cell.columns_of("robot1"))
