site_name: tilecast
site_dir: build/manual
use_directory_urls: false
strict: true
hooks: [tools/manual_hooks.py]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # so that the pages load nothing from other hosts
  features: [content.code.copy, navigation.sections, search.highlight]
plugins:
  - search:
      separator: '[\s\u200b\-,:!=\[\]()"`/]+|\.(?!\d)'  # jieba puts U+200B between Chinese words
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # as on GitHub

nav:
  - Start:
      - Overview: index.md
      - tutorial.md
      - from-mskpp.md
      - from-ascend-c.md
  - 简体中文:
      - 概览: zh/index.md
      - zh/tutorial.md
      - zh/ascend-c.md
  - Scripts:
      - API reference: api.md
      - instructions.md
      - transfers.md
      - custom-instructions.md
      - Ready kernels:
          - operators.md
          - operators/cube.md
          - operators/attention.md
          - operators/elementwise.md
          - operators/rows.md
          - operators/layout.md
  - Ascend C:
      - ascend-c.md
      - ascend-c-python.md
      - Names of Ascend C: ascend-c-names.md
      - ascend-c-limits.md
  - Results:
      - outputs.md
      - rules.md
      - values.md
      - advice.md
  - Tuning:
      - tuning.md
      - tuning-many.md
      - exports.md
      - saved-rows.md
      - replay.md
  - The model:
      - model.md
      - chip-files.md
      - accuracy.md
      - speed.md
  - Contributing:
      - building.md
      - architecture.md
