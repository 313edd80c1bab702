# Publishes `make site` to GitHub Pages. Set Pages' source to GitHub Actions, and start it by hand.
# This workflow has not run yet.
name: site

on: workflow_dispatch

permissions:
  contents: read
  pages: write
  id-token: write

concurrency: pages

jobs:
  publish:
    runs-on: ubuntu-latest
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    defaults:
      run:
        shell: bash -el {0}
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: make site
      - uses: actions/upload-pages-artifact@v3
        with:
          path: build/site/_site
      - id: deployment
        uses: actions/deploy-pages@v4
