project:
  type: website
  render: [index.md, CHANGELOG.md, docs/*.md, notebooks/*.ipynb, slides/*.qmd]
  resources: [handouts/*]

# As GitHub reads the same files.
from: markdown+gfm_auto_identifiers-implicit_figures-citations
execute:
  enabled: false  # the notebooks' stored outputs are shown
html-math-method: mathml  # which browsers draw themselves, with no script from elsewhere

website:
  title: crec_lab
  search: true
  page-navigation: true
  sidebar:
    style: docked
    collapse-level: 1
    contents:
      - text: Home
        href: index.md
      - section: The course
        href: docs/course.md
        contents: notebooks/*.ipynb
      - section: Slides
        contents: slides/*.qmd
      - docs/glossary.md
      - section: The manual
        contents:
          - docs/teaching.md
          - docs/classrooms.md
          - docs/data.md
          - docs/features.md
          - docs/vision.md
          - docs/photographs.md
          - docs/methods.md
          - docs/online.md
          - docs/explorers.md
          - docs/python.md
          - docs/loop.md
          - docs/extending.md
          - docs/sweeps.md
          - docs/claims.md
          - docs/modules.md
          - docs/dmm-plus.md
          - docs/lexicon.md
          - docs/results.md
          - docs/tuning.md
          - docs/speed.md
          - docs/differences.md
          - docs/files.md
          - docs/development.md
          - CHANGELOG.md

format:
  html:
    theme: default
    toc: true
    grid:
      body-width: 900px
    css: site.css
    code-overflow: scroll
