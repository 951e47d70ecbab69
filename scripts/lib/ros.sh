# Real rclpy with our messages: on the ROS 2 Jazzy that is sourced, else on Jazzy's wheels.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
source "$ROOT/scripts/lib/ros_wheels.sh"

extend_sourced_python() { # VENV
  local python numpy
  read -r python numpy < <(python3 -c 'import sys, numpy; print(sys.executable, numpy.__version__)')
  "$UV" venv -q --allow-existing --system-site-packages --python "$python" "$1"
  # That leaves out the packages of a virtual environment, in which ROS may have been built.
  python3 -c 'import sysconfig; print(sysconfig.get_path("purelib"))' >"$1/lib/python3.12/site-packages/ros_python.pth"
  # ROS's message modules were compiled against this numpy.
  install_dependencies "$1/bin/python" --extra test "numpy==$numpy"
}

use_sourced_ros() {
  [ "$ROS_DISTRO" = jazzy ] || fail "ROS 2 $ROS_DISTRO is sourced, and only Jazzy is supported. Use a shell with no ROS sourced."
  apt_install gcc g++
  ROS_KEY=$(echo "$AMENT_PREFIX_PATH $(command -v python3)" | digest)
  local venv=$CACHE/ros-sourced-$ROS_KEY
  step "ros-sourced-$ROS_KEY" "$(dependencies_key)" extend_sourced_python "$venv"
  CMAKE_OPTIONS=(-DPython3_EXECUTABLE="$(command -v python3)")
  export PATH=$venv/bin:$PATH CELL_SCENE_ROS=sourced
}

copy_own_package() { (cd "$ROOT" && cp -r CMakeLists.txt package.xml msg srv "$1"); }

packages_named_in() { grep -rhoP '^[a-z0-9_]+(?=/)' "$1" | sort -u || true; }

# Makes a package of a folder in test/interfaces, which holds only the field lists of somebody else's messages.
copy_stand_in() { # NAME DESTINATION
  local dependencies
  dependencies=$(packages_named_in "$ROOT/test/interfaces/$1" | { grep -vx "$1" || true; } | paste -sd ' ')
  cp -r "$ROOT/test/interfaces/$1/." "$2"
  sed "s/cell_scene_ros/$1/; /<\(exec_\)\?depend>/d; /ament_cmake_python/d" "$ROOT/package.xml" >"$2/package.xml"
  sed "s/@NAME@/$1/; s/@DEPENDENCIES@/$dependencies/" "$ROOT/test/interfaces/CMakeLists.txt.in" >"$2/CMakeLists.txt"
}

build_package() { # PREFIX PYTHONPATH COMMAND THAT COPIES THE SOURCES...
  local prefix=$1 work=$1.build
  export PYTHONPATH=$2
  shift 2
  rm -rf "$prefix" "$work"
  mkdir -p "$work/source"
  "$@" "$work/source" # ament cannot build from a path with spaces, which the checkout may have.
  {
    cmake -S "$work/source" -B "$work/build" -Wno-dev -DBUILD_TESTING=OFF -DINTERFACES_ONLY=ON \
      -DCMAKE_PREFIX_PATH="${AMENT_PREFIX_PATH//:/;}" -DCMAKE_INSTALL_PREFIX="$prefix" "${CMAKE_OPTIONS[@]}" &&
      cmake --build "$work/build" -j "$(nproc)" && cmake --install "$work/build"
  } >"$work/log" 2>&1 || fail "$(tail -n 30 "$work/log")"$'\n'"The messages did not build; see $work/log"
  rm -rf "$work"
}

# Each version of a package has a prefix of its own, so that a rebuild never disturbs a running program.
use_package() { # NAME KEY COMMAND THAT COPIES THE SOURCES...
  local name=$1-$2 prefix=$CACHE/interfaces/$1-$2
  shift 2
  step "$name" built build_package "$prefix" "${PYTHONPATH:-}" "$@"
  export AMENT_PREFIX_PATH=$prefix:$AMENT_PREFIX_PATH
  export PYTHONPATH=$prefix/lib/python3.12/site-packages${PYTHONPATH:+:$PYTHONPATH}
  [ "$CELL_SCENE_ROS" != sourced ] || export LD_LIBRARY_PATH=$prefix/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
}

sources_key() { (cd "$ROOT" && echo "$ROS_KEY" && find "$@" -type f -print0 | sort -z | xargs -0 sha256sum) | digest; }

is_installed() { (IFS=: && for prefix in $AMENT_PREFIX_PATH; do [ ! -d "$prefix/share/$1" ] || exit 0; done && exit 1); }

stand_ins_in_build_order() {
  local folder dependency
  for folder in "$ROOT"/test/interfaces/*/; do
    for dependency in $(packages_named_in "$folder"); do echo "$dependency $(basename "$folder")"; done
  done | tsort
}

use_ros() {
  local name
  case $CACHE in
    *[!A-Za-z0-9_./+-]*) fail "ROS cannot build in '$CACHE'. Set CELL_SCENE_CACHE to a path of letters, digits and _./+-" ;;
  esac
  set_up_native_python
  apt_install cmake make iproute2
  unset PYTHONDONTWRITEBYTECODE # Compiling at every start would triple a node's start-up under emulation.
  if [ -n "${ROS_DISTRO:-}" ]; then use_sourced_ros; else use_ros_wheels; fi
  for name in $(stand_ins_in_build_order); do
    is_installed "$name" || use_package "$name" "$(sources_key "test/interfaces/$name")" copy_stand_in "$name"
  done
  use_package cell_scene_ros "$(sources_key msg srv)" copy_own_package
  export PYTHONPATH=$ROOT/src:$PYTHONPATH ROS_LOG_DIR=${ROS_LOG_DIR:-$CACHE/log}
  compile_proof ros
}
