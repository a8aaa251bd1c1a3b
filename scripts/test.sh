#!/usr/bin/env bash
# Installs what is missing, builds everything, and runs the tests. Arguments go to ctest.
set -euo pipefail
source "$(dirname -- "${BASH_SOURCE[0]}")/common.sh"

install_missing "${test_libraries[@]}"
configure_and_build -DMORTREE_BUILD_TESTS=ON

say "Running the tests. Those that need a GPU are skipped without one."
ctest --test-dir "$build" --output-on-failure --no-tests=error "$@"
