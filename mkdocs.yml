site_name: affordwire
site_description: Affordance heads for flow-matching robot policies, and fast LIBERO evaluation
use_directory_urls: false
exclude_docs: |
  /hooks.py
  __pycache__/
hooks: [docs/hooks.py]

theme:
  name: material
  font: false  # The site loads nothing from other hosts.
  features: [content.code.copy, navigation.sections, search.highlight]

# With --strict, each of these fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      # The same anchors as GitHub's.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            allow_inspection: false
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_labels: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - index.md
  - nano-libero.md
  - Train:
      - method.md
      - labels.md
      - training.md
      - pretraining.md
      - gpu.md
      - your-own-demos.md
      - scripted-demos.md
      - your-own-policy.md
  - Evaluate:
      - evaluation.md
      - failures.md
      - comparing.md
      - robustness.md
      - your-own-tasks.md
      - gymnasium.md
      - serving.md
      - study.md
  - lerobot.md
  - Reference:
      - api.md
      - formats.md
      - results.md
      - performance.md
      - architecture.md
