#!/usr/bin/env bash
# Runs the tests on Windows' own Python and wheels, under Debian's Wine 8. `make windows` calls it.
# Arguments go to pytest. It tests the last commit, and needs wine, wine64, binutils and micromamba.
set -euo pipefail
project=$(realpath "$(dirname "$0")/..")
home=$project/build/windows
mkdir -p "$home"

export WINEPREFIX=$home/wine WINEARCH=win64 WINEDEBUG=-all
export LC_ALL=C.UTF-8 USER="Zoë Müller"  # an accent and a space in the home and temporary folders
# The first group is turned off: Wine 8's WMI crashes Python, and the others would open windows.
# The second comes from Microsoft's files, since Wine's own lack functions.
off=wbemprox,mscoree,mshtml,winemenubuilder.exe,winedbg.exe
export WINEDLLOVERRIDES="$off=;ucrtbase,msvcp140,vcruntime140,vcruntime140_1=n,b"
export KMP_AFFINITY=disabled  # torch's OpenMP would ask for NUMA nodes, which Wine 8 cannot answer
export HF_HUB_DISABLE_SYMLINKS=1  # Wine 8 says that it has made a link, and makes none
export WINEPATH="Z:$home/clone/.venv/Scripts;Z:$home/python"

# Python cannot start under Wine 8 if its output is a file, so it always gets a pipe.
windows() { wine "$@" </dev/null 2>&1 | cat; }

if [ ! -d "$home/clone/.venv" ]; then
  rm -rf "$home/python" "$home/clone"
  micromamba create --yes --quiet --platform win-64 --prefix "$home/python" --channel conda-forge \
    python=3.12 ucrt vc14_runtime
  rm -rf "$home/python/lib"  # Linux's layout, which Wine would take for Lib
  windows wineboot --init
  windows winecfg -v win10
  system=$WINEPREFIX/drive_c/windows/system32
  cp "$home"/python/{ucrtbase,msvcp140,vcruntime140,vcruntime140_1}.dll "$system"

  # Wine 8 lacks two functions. Libraries written in Rust call the first, and shutil the second.
  echo "LIBRARY bcryptprimitives.dll EXPORTS ProcessPrng = advapi32.SystemFunction036" >"$home/random.def"
  ld -m i386pep --shared --entry 0 -o "$system/bcryptprimitives.dll" "$home/random.def"
  sed -i 's/hasattr(_winapi, "CopyFile2")/False/' "$home/python/Lib/shutil.py"

  git clone --quiet --config core.autocrlf=true "$project" "$home/clone"
  cd "$home/clone"
  windows "$home/python/python.exe" -m venv .venv
fi

cd "$home/clone"
git pull --quiet
windows pip install ".[photographs]"  # as in the README
windows pip install --editable ".[test]"
windows pytest "$@"
