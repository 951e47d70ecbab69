import pytest

from cell_scene import __version__
from cell_scene.cli.main import main


def test_the_version_needs_no_command(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"cell-scene {__version__}\n"
