#!/bin/bash
# install.sh PYTHON VENV PIP_ARGUMENT...: makes an environment that also has PYTHON's packages.
# A GPU machine usually has NVIDIA's already, and they are too large to carry about.
set -euo pipefail
python=$1 venv=$2
shift 2

"$python" -m venv --clear "$venv" >/dev/null 2>&1 || "$python" -m venv --clear --without-pip "$venv"
ours=$(echo "$venv"/lib/python*/site-packages)
mapfile -t theirs < <("$python" -c 'import site; print(*site.getsitepackages(), sep="\n")')

# Plain paths for now, which pip hides from a build: an old setuptools must not get in.
printf '%s\n' "${theirs[@]}" >"$ours/zz-inherited.pth"
"$venv/bin/python" -m pip "$@"

for packages in "${theirs[@]}"; do
  echo "import site; site.addsitedir(r'''$packages''')" # with their own .pth files
  # The bindings look for libraries in the environment's own directory alone.
  if [ -d "$packages/nvidia" ]; then cp -Rsn "$packages/nvidia" "$ours" || true; fi
done >"$ours/zz-inherited.pth"
