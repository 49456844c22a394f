site_name: emulate
# The site is rooted at the repository, so that the README is its home page and every link also works in a checkout.
docs_dir: .
exclude_docs: |
  /*
  !/README.md
  !/CHANGELOG.md
  !/docs/
  !/case_studies/
  !/emulate/study/example.toml
  !/assets/
  /docs/*.py
  __pycache__/
use_directory_urls: false
strict: true
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # the pages fetch nothing from the network
  features: [content.code.copy, navigation.footer, navigation.sections]
extra_css: [docs/site.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

hooks: [docs/command_help.py]

plugins:
  - search
  - same-dir
  - mkdocstrings:
      handlers:
        python:
          options:
            preload_modules: [emulate_support]
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_if_no_docstring: true
            show_source: false
            separate_signature: true
            merge_init_into_class: true
            members_order: source
            docstring_section_style: list
            docstring_options: {warnings: false}  # some entries describe two arguments at once
            filters: ["!^_", "!^sections$"]

nav:
  - Start:
      - Home: README.md
      - Tutorial: docs/tutorial.md
      - docs/emulators.md
      - docs/moving.md
  - Get runs:
      - docs/designs.md
      - docs/studies.md
      - docs/clusters.md
      - docs/windows.md
      - docs/tables.md
      - docs/next-runs.md
  - Fit and check:
      - docs/fitting.md
      - docs/curves.md
      - docs/fidelities.md
      - docs/gradients.md
      - docs/tied-inputs.md
      - docs/related-outputs.md
      - docs/failures.md
      - docs/partial-results.md
      - docs/validation.md
      - docs/diagnostics.md
  - Ask:
      - docs/sensitivity.md
      - docs/uncertainty.md
      - docs/reliability.md
      - docs/optimisation.md
      - docs/robust-design.md
      - docs/pareto.md
      - docs/history-matching.md
      - docs/calibration.md
      - docs/abc.md
  - Hand over:
      - docs/export.md
  - Case studies:
      - docs/case-studies.md
      - Climate: case_studies/climate/README.md
      - Heat sink: case_studies/heat_sink/README.md
      - Epidemic: case_studies/epidemic/README.md
      - Amplifier: case_studies/amplifier/README.md
      - Call centre: case_studies/call_centre/README.md
  - Gaussian processes:
      - The toolbox: docs/gp.md
      - docs/gp-noise.md
      - docs/gp-classification.md
      - docs/gp-sampling.md
      - docs/gp-speed.md
  - Reference:
      - docs/command-line.md
      - docs/reference/commands.md
      - docs/study-file.md
      - docs/model-file.md
      - docs/reference/emulate.md
      - docs/reference/designs.md
      - docs/reference/gp.md
      - docs/glossary.md
      - docs/limits.md
  - Measurements:
      - docs/accuracy.md
      - docs/performance.md
      - Designs and studies: docs/measurements/runs.md
      - Other kinds of runs: docs/measurements/fitting.md
      - Validation: docs/measurements/validation.md
      - Analyses: docs/measurements/analyses.md
      - Design questions: docs/measurements/design-questions.md
      - The toolbox: docs/measurements/toolbox.md
  - The project:
      - docs/architecture.md
      - CHANGELOG.md
