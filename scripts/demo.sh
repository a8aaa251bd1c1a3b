#!/usr/bin/env bash
# Installs what is missing, builds the command, and runs mortree on the sample mesh.
set -euo pipefail
source "$(dirname -- "${BASH_SOURCE[0]}")/common.sh"

# shellcheck disable=SC2119 # The programs need no further library.
install_missing
targets=(mortree_cli)
configure_and_build -DMORTREE_BUILD_TESTS=OFF

programs=$(realpath -- "$build/bin")
results=$(realpath -- "$build")
cd "$root"

show() {
  echo
  say "mortree $*"
  "$programs/mortree" "$@"
}
show info data/knot.ply
show knn data/knot.ply -k 16
show trace data/knot.ply data/rays.csv
show closest data/knot.ply data/galaxy.xyz --signed
show build data/knot.ply -o "$results/knot.mtree"
show collide "$results/knot.mtree"
show render "$results/knot.mtree" --samples 16 -o "$results/knot.png"

echo
summary=$("$programs/mortree" info data/knot.ply --json)
if [[ $summary == *'"backend":"cuda"'* ]]; then
  say "That ran on the GPU."
else
  say "That ran on the CPU, as there is no GPU that this build can use."
fi
say "The picture is $results/knot.png."
say "mortree is in $programs; try it with --help."
say "cmake --build $build adds mortree-bench and the samples."
