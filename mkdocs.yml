# The manual. `mkdocs serve` shows it, and `mkdocs build --strict` fails on a broken link or docstring.
site_name: cell_scene
site_dir: build/manual
exclude_docs: /tools/
hooks: [docs/tools/hooks.py]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

markdown_extensions:
- pymdownx.highlight
- pymdownx.superfences
- toc:
    permalink: true

plugins:
- search
- mkdocstrings:
    handlers:
      python:
        paths: [src]
        options:
          docstring_style: google
          heading_level: 3
          members_order: source
          merge_init_into_class: true
          separate_signature: true
          show_root_heading: true
          show_signature_annotations: true
          show_source: false

validation:
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn

nav:
- index.md
- install.md
- tutorial.md
- Guides:
  - guides/describe-a-cell.md
  - guides/bring-your-workcell.md
  - guides/parts.md
  - guides/check-a-motion.md
  - guides/write-a-program.md
  - guides/tend-a-machine.md
  - guides/tool-changers.md
  - guides/trajectories.md
  - guides/gate.md
  - guides/connect-a-camera.md
  - guides/connect-a-plc.md
  - guides/plc.md
  - guides/zones.md
  - guides/run-a-live-cell.md
  - guides/use-a-planner.md
  - guides/add-a-back-end.md
  - guides/replay-a-recording.md
  - guides/near-misses.md
  - guides/when-it-is-not-clear.md
- glossary.md
- Reference:
  - reference/cell-files.md
  - reference/scene-binding.md
  - reference/urdf.md
  - reference/workcells.md
  - reference/trust.md
  - reference/parts.md
  - reference/actuation.md
  - reference/inputs.md
  - reference/packml-sources.md
  - reference/checks.md
  - reference/programs.md
  - reference/nodes.md
  - reference/planners.md
  - reference/moveit.md
  - reference/replay.md
  - reference/viewer.md
  - reference/registry.md
  - reference/codes.md
  - reference/limits.md
  - reference/performance.md
- Python API:
  - api/core.md
  - api/planners.md
  - api/live.md
  - api/registry.md
- Development:
  - development/contributing.md
  - development/architecture.md
  - development/proof.md
  - development/plant.md
  - development/requirements.md
  - development/upstream.md
