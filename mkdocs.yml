site_name: nearhit
site_description: Exact, fast Relief feature scoring
theme:
  font: false
  features: [content.code.copy, navigation.sections]
nav:
  - index.md
  - Tutorials:
      - For an analyst: analyst.md
      - For a geneticist: geneticist.md
  - What matters: find.md
  - Which few to keep: select.md
  - What acts together: pairs.md
  - Exact Relief scores:
      - Reading scores: scores.md
      - methods.md
      - significance.md
      - context.md
      - definitions.md
      - migrating.md
      - reproduction.md
  - Models built on them: learners.md
  - Reference:
      - command-line.md
      - files.md
      - scale.md
      - performance.md
      - gpu.md
      - datasets.md
      - api.md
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
