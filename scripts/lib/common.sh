# Shared by the scripts: the platform check, the cache, and a native Python 3.12 that can load Tesseract.
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
CACHE=$(realpath -m "${CELL_SCENE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/cell_scene}")
NATIVE=$CACHE/native
UV=$CACHE/installers/bin/uv

fail() {
  echo "cell_scene: $*" >&2
  exit 1
}

require_supported_platform() {
  local system=unknown
  [ ! -r /etc/os-release ] || system=$(. /etc/os-release && echo "$ID ${VERSION_ID:-}")
  case "$system $(uname -m)" in
    "debian 12 x86_64" | "debian 12 aarch64" | "ubuntu 24.04 x86_64" | "ubuntu 24.04 aarch64") ;;
    *) fail "these scripts support Debian 12 and Ubuntu 24.04 on x86_64 and aarch64, and this is $system on $(uname -m)." \
      "To install by hand, see docs/install.md." ;;
  esac
}

digest() { sha256sum | cut -c1-16; }

# step NAME KEY COMMAND...: run COMMAND unless it last succeeded with this KEY. Concurrent callers wait for it.
step() {
  local name=$1 key=$2 stamp=$CACHE/stamps/$1
  shift 2
  [ "$(cat "$stamp" 2>/dev/null)" != "$key" ] || return 0
  mkdir -p "$CACHE/stamps"
  (
    flock 9
    [ "$(cat "$stamp" 2>/dev/null)" != "$key" ] || exit 0
    echo "cell_scene: setting up $name in $CACHE"
    rm -f "$stamp"
    unset PYTHONPATH
    "$@" </dev/null
    echo "$key" >"$stamp"
  ) 9>"$stamp.lock" >&2
}

apt_install() {
  local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=900)
  for package in "$@"; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  if [ "$(id -u)" != 0 ]; then
    command -v sudo >/dev/null || fail "as root, run: apt-get install --no-install-recommends ${missing[*]}"
    apt=(sudo "${apt[@]}")
  fi
  echo "cell_scene: installing ${missing[*]}" >&2
  mkdir -p "$CACHE"
  flock "$CACHE/apt.lock" "${apt[@]}" update >&2
  flock "$CACHE/apt.lock" "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
}

create_installers() {
  python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv ca-certificates
  python3 -m venv --clear "$CACHE/installers"
  "$CACHE/installers/bin/python" -m pip -qq install 'py-rattler==0.30.*' uv
}

# Debian 12 has neither Python 3.12 nor a libstdc++ as new as Tesseract's wheel needs. conda-forge has both.
create_python() { # PREFIX CONDA_PLATFORM
  rm -rf "$1"
  "$CACHE/installers/bin/python" "$ROOT/scripts/lib/create_python.py" "$1" "$2"
}

install_dependencies() { # PYTHON [ARGUMENTS OF uv pip install]
  local python=$1
  shift
  (cd "$ROOT" && "$UV" pip install -q --python "$python" -r pyproject.toml "$@")
  # The project itself stays out of the cache, so that checkouts can share it: PYTHONPATH picks one.
  cat >"$(dirname "$python")/cell-scene" <<END
#!/bin/sh
exec "$python" -P -c 'import sys; from cell_scene.cli.main import main; sys.exit(main())' "\$@"
END
  chmod +x "$(dirname "$python")/cell-scene"
}

dependencies_key() { sed '/^\[project.scripts\]/q' "$ROOT/pyproject.toml" | digest; }

set_up_native_python() {
  local platform=linux-64
  require_supported_platform
  [ "$(uname -m)" = x86_64 ] || platform=linux-aarch64
  step installers 1 create_installers
  step python 1 create_python "$NATIVE" "$platform"
}

# compile_proof NAME: compile the collision proof for the Python on the path, so that no test or node waits for it.
compile_proof() {
  local key
  key=$({ command -v python && dependencies_key && cat "$ROOT"/src/cell_scene/proof/*.py; } | digest)
  step "proof-$1-$key" compiled env PYTHONPATH="$PYTHONPATH" \
    python -c 'from cell_scene.proof.compile import ensure_compiled; ensure_compiled()'
}

# use_native_python NAME [ARGUMENTS OF uv pip install]: put Python, the dependencies and this checkout on the paths.
use_native_python() {
  local name=$1
  shift
  set_up_native_python
  step "$name" "$(dependencies_key)" install_dependencies "$NATIVE/bin/python" "$@"
  export PATH=$NATIVE/bin:$PATH PYTHONPATH=$ROOT/src
  unset PYTHONDONTWRITEBYTECODE
}
