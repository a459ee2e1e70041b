# gr-e2e on conda-forge, with GNU Radio 3.10.12 and NumPy 2. See docs/install.md.
name: gr-e2e
channels:
  - conda-forge
dependencies:
  - gnuradio=3.10.12
  - h5py
  - numpy>=2
  - pysoundfile
  - pytorch-cpu # or pip fetches a CUDA build of several GB
  - qwt=6.3.0=*_0 # later builds are for Qt 6, and crash GNU Radio's Qt 5 displays
  - pip
