site_name: nearhit
site_description: What drives a target, by how much, and how surely
theme:
  font: false
  features: [content.code.copy, navigation.sections]
nav:
  - index.md
  - Tutorials:
      - For an analyst: analyst.md
      - For a geneticist: geneticist.md
  - Tasks:
      - find.md
      - select.md
      - scores.md
      - learners.md
      - files.md
      - scale.md
  - Evidence:
      - statistics.md
      - measurements.md
      - reproduction.md
  - Reference:
      - command-line.md
      - api.md
      - definitions.md
      - migrating.md
      - architecture.md
markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            extensions: [.ci/docstrings.py]
            heading_level: 3
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            separate_signature: true
            docstring_section_style: list
