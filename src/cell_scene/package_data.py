"""Where the example cells and the message definitions are, in an installed package or in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_DATA = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parents[1]

CONFIG_DIR = _DATA / "config"
MSG_DIR = _DATA / "msg"
