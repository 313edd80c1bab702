# `make env` builds this in .venv/ and installs crec_lab into it.
name: crec-lab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch-cpu>=2.4
  - detectron2=0.6=cpu*
  - setuptools<82  # detectron2 imports pkg_resources
  - timm
  - numpy
  - pandas
  - pillow
  - pycocotools
  - matplotlib-base
  - seaborn
  - jupyterlab
  - ipywidgets>=8
  - tqdm
  - platformdirs
  - charset-normalizer
  - pooch
  - filelock
  - jinja2
  - joblib
  - lazy-loader
  - safetensors
  - submitit
  - nbclient
  - nbformat
  - pytest
  - nbval
  - psutil
  - selenium
  - ruff
  - mypy
  - pip
  - pip:
      - fontawesomefree==6.6.0
