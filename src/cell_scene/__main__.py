from cell_scene.cli.main import main

raise SystemExit(main())
