import pytest

from cell_scene.programs.calibration import CalibrationRefused
from cell_scene.programs.taught_points import read_points


@pytest.mark.parametrize(
    "text",
    [
        "0 0 0  451.5 250 -70\n100 0 0  351.5 250 -70  # the far corner",
        "\ufeffx,y,z,x,y,z\r\n0,0,0,451.5,250,-70\r\n,,,,,\r\n100,0,0,351.5,250,-70\r\n",
        "Tray 2\n\nName;X1;Y1;Z1;X2;Y2;Z2\nP1;0;0;0;451,5;250;-70\nP2;100;0;0;351,5;250;-70",
        '"0"\t"0"\t"0"\t"451,5"\t"2.5E+02"\t"-70"\n"100"\t"0"\t"0"\t"351,5"\t"250"\t"-70"',
    ],
)
def test_points_are_read_as_people_save_them(tmp_path, text):
    (tmp_path / "points").write_text(text, "utf-8")
    nominal_m, taught_m = read_points(tmp_path / "points")
    assert nominal_m.tolist() == [[0, 0, 0], [0.1, 0, 0]]
    assert taught_m.tolist() == [[0.4515, 0.25, -0.07], [0.3515, 0.25, -0.07]]


@pytest.mark.parametrize("line", ["0 0 O 451 250 70", "1 0 0 0 451 250 70", "0 0 0 451 nan 70", "0;0;0;1.451,5;250;70"])
def test_a_slip_in_the_first_point_is_not_taken_for_a_heading(tmp_path, line):
    (tmp_path / "points").write_text(f"x y z x y z\n{line}\n100 0 0 351 250 70")
    with pytest.raises(CalibrationRefused, match="points:2: This is not six numbers"):
        read_points(tmp_path / "points")
