# The manual as a site: `mkdocs serve`, or `mkdocs build` for build/site.
site_name: feedline
site_dir: build/site
use_directory_urls: false
hooks: [tools/manual.py]
plugins: [search]

theme:
  name: mkdocs
  highlightjs: false # it would be loaded from another host
  color_mode: light

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Guides:
      - Coming from DataLoader: dataloader.md
      - Lightning, Trainer and accelerate: frameworks.md
      - Images: images.md
      - Augmentation: augmentation.md
      - Detection: detection.md
      - Text: text.md
      - Pretraining: pretraining.md
      - Fine-tuning: fine-tuning.md
      - Preprocessing: preprocessing.md
      - Remote data: remote.md
      - Tuning: tuning.md
      - Worker processes: processes.md
      - C: c.md
      - The trainer: training.md
  - Look up:
      - Every option: reference.md
      - Limits: limits.md
      - Pipelines: pipelines.md
      - Python: python.md
      - The command: command.md
      - Resuming and ranks: resume.md
      - Figures, workers and memory: workers.md
      - Image files and pixels: decoding.md
      - Text, CSV, JSON, tar and NumPy: files.md
      - Parquet and Arrow: tables.md
      - Record files: records.md
      - Exporting: export.md
      - Storage: storage.md
  - Benchmarks: benchmarks.md
  - Project:
      - Changelog: CHANGELOG.md
      - Contributing: CONTRIBUTING.md
      - Architecture: architecture.md
      - The .feed format: formats/records.md
      - Loader states: formats/loader-state.md
      - Checkpoints: formats/checkpoint.md
      - Learnt chat templates: formats/chat.md
      - The control socket: formats/control.md
