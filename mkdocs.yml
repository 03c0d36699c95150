site_name: sdv-tabddpm
docs_dir: .  # so that the README is the first page, and links read the same in a clone
site_dir: build/manual
theme: readthedocs
exclude_docs: |
  *
  !/README.md
  !/CHANGELOG.md
  !/docs/*
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - same-dir
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., export]
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            merge_init_into_class: true
            filters: ["!^_"]
            docstring_options: {warnings: false}
nav:
  - README.md
  - docs/walkthroughs.md
  - Guides:
      - docs/sdv.md
      - docs/people.md
      - docs/rules.md
      - docs/values.md
      - docs/related.md
      - docs/commands.md
      - docs/databases.md
      - docs/production.md
      - docs/evaluation.md
      - docs/privacy.md
      - docs/audit.md
      - docs/differential-privacy.md
      - docs/plugins.md
  - Reference:
      - docs/api.md
      - docs/benchmarks.md
      - docs/method.md
      - docs/file-format.md
      - docs/architecture.md
      - CHANGELOG.md
