# shellcheck shell=bash
# Sourced by the other scripts. They take these from the environment:
#
#   CMAKE_ARGS                  more arguments for CMake, split at spaces
#   CMAKE_BUILD_PARALLEL_LEVEL  the number of jobs; by default, what the cores and memory allow
#   MORTREE_BUILD_DIR           the build folder; by default, build/ in the checkout

root=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd)
build=${MORTREE_BUILD_DIR:-$root/build}
# shellcheck disable=SC2034 # For the scripts that build the tests.
test_libraries=(doctest-dev:doctest/doctest.h libeigen3-dev:eigen3/Eigen/Core)

say() { printf '==> %s\n' "$*"; }
has() { command -v "$1" >/dev/null; }

apt_get() {
  local command=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120 "$@")
  if [[ $(id -u) != 0 ]]; then command=(sudo "${command[@]}"); fi
  "${command[@]}"
}

# Installs as many of the packages as it can, and fails if any is left.
install_packages() {
  (($# > 0)) || return 0
  if ! has apt-get || { [[ $(id -u) != 0 ]] && ! has sudo; }; then
    say "Cannot install $*: that takes apt-get, and root or sudo."
    return 1
  fi
  say "Installing $*"
  # The lists at hand may do, so one dead source is no reason to stop.
  apt_get update || true
  apt_get install -y --no-install-recommends "$@" && return 0
  (($# > 1)) || return 1
  local package status=0
  for package; do apt_get install -y --no-install-recommends "$package" || status=1; done
  return $status
}

missing_tools() {
  has "${CXX:-c++}" || echo g++
  has cmake || echo cmake
  has ninja || has make || echo ninja-build
}

# Takes PACKAGE:HEADER pairs.
missing_libraries() {
  local library
  for library; do
    [[ -e /usr/include/${library#*:} || -e /usr/local/include/${library#*:} ]] ||
      echo "${library%%:*}"
  done
}

# Installs the tools and the programs' libraries, and those given as PACKAGE:HEADER.
install_missing() {
  local packages
  mapfile -t packages < <(
    missing_tools
    missing_libraries libcli11-dev:CLI/CLI.hpp nlohmann-json3-dev:nlohmann/json.hpp \
      libtinyobjloader-dev:tiny_obj_loader.h libtinygltf-dev:tiny_gltf.h \
      libstb-dev:stb/stb_image_write.h "$@"
  )
  install_packages "${packages[@]}" && return 0

  mapfile -t packages < <(missing_tools)
  if ((${#packages[@]} > 0)); then
    say "Install ${packages[*]}, and run this again." >&2
    return 1
  fi
  say "CMake will download the libraries that it cannot find."
  has git || install_packages git ca-certificates || true
}

mention_missing_toolkit() {
  if has "${CUDACXX:-nvcc}" || has /usr/local/cuda/bin/nvcc; then return; fi
  if nvidia-smi -L >/dev/null 2>&1; then
    say "There is an NVIDIA GPU but no nvcc, so this build is for the CPU alone."
    say "To use the GPU, install the CUDA Toolkit, remove $build and run this again."
  fi
}

job_count() {
  if [[ -n ${CMAKE_BUILD_PARALLEL_LEVEL:-} ]]; then
    echo "$CMAKE_BUILD_PARALLEL_LEVEL"
    return
  fi
  local mib_per_job=1500 cores mib limit
  cores=$(env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT nproc)
  mib=$(awk '/^MemAvailable:/ { print int($2 / 1024) }' /proc/meminfo)
  # A container may have less than the machine.
  limit=$(cat /sys/fs/cgroup/memory.max 2>/dev/null || true)
  if [[ $limit =~ ^[0-9]+$ ]] && ((limit >> 20 < mib)); then mib=$((limit >> 20)); fi
  local jobs=$((mib / mib_per_job < cores ? mib / mib_per_job : cores))
  echo $((jobs > 1 ? jobs : 1))
}

# Passes its arguments to CMake, and builds `targets`, or else everything.
configure_and_build() {
  local extra
  read -ra extra <<<"${CMAKE_ARGS:-}"
  # Unlike -G, the variable gives way to the generator that a folder already has.
  if has ninja; then export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}; fi
  mention_missing_toolkit
  say "Building in $build"
  cmake -S "$root" -B "$build" "$@" "${extra[@]}"
  cmake --build "$build" --parallel "$(job_count)" --target "${targets[@]:-all}"
}
