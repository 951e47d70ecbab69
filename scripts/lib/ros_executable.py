#!/usr/bin/env python3
"""colcon installs this file as `cell-scene` and under the name of each node, which tells it what to run."""

import sys
from pathlib import Path

name = Path(sys.argv[0]).name
if name == "cell-scene":
    from cell_scene.cli.main import main

    sys.exit(main())
else:
    from cell_scene.ros.main import main

    sys.exit(main([name, *sys.argv[1:]]))
