#!/usr/bin/env bash
# run_commands.sh PROGRAM PAGE...
#
# Runs each line that starts with `mortree ` or `build/bin/mortree `, in an indented or ```sh block
# of the pages. They run in order, in a folder that has data/ and the stand-ins below.
set -euo pipefail
root=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/../.." && pwd)
program=$(realpath -- "$1")
shift
commands=$(awk '
  /^ *```/ { language = language == "" ? $1 : ""; next }
  (language == "```sh" || language == "" && /^    /) && $1 ~ /^(build\/bin\/)?mortree$/' "$@")
[[ -n $commands ]]
# A picture of the default quality is slow on a CPU.
commands=$(sed -E '/--samples/! s/mortree render /&--samples 1 /' <<<"$commands")

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
mkdir -p build/bin
ln -s "$program" build/bin/mortree
ln -s "$root/data" data
PATH=$folder/build/bin:$PATH

# Stand-ins for the reader's own files.
cp data/knot.ply sponza.ply
cat >dump.melt <<END
ITEM: TIMESTEP
0
ITEM: NUMBER OF ATOMS
2
ITEM: BOX BOUNDS pp pp pp
0 10
0 10
0 10
ITEM: ATOMS id type x y z
1 1 0.5 5 5
2 1 9.5 5 5
END
cat >slab.data <<END
Two atoms

2 atoms
1 atom types
0 10 xlo xhi
0 10 ylo yhi
0 10 zlo zhi

Atoms # atomic

1 1 0.5 5 5
2 1 9.5 5 5
END
mortree knn data/galaxy.xyz -k 1 -o halos.npy >/dev/null # Any three columns will do.

bash -e -x -o pipefail -c "$commands" >/dev/null
