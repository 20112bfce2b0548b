#!/usr/bin/env bash
# Times the changes in irregular.cu, and profiles its kernels before them. Needs a GPU, nvcc, ncu and xz.
# Results keep the folder that they were made in, so it is a neutral one.
# Usage: irregular.sh HOTWARP OUTPUT_DIR
set -euo pipefail

hotwarp=$(realpath "$1")
output=$(realpath "$2")
here=$(dirname "$(realpath "$0")")
mkdir -p /tmp/hotwarp/irregular
cd /tmp/hotwarp/irregular
export HOTWARP_RECORDINGS=$PWD/recorded
cp "$here/irregular.cu" .
printf '#define HELPERS\n#include "irregular.cu"\n' >helpers.cu
build() { nvcc -O3 -lineinfo -arch=sm_90 irregular.cu "$@"; }
build -DWHOLE -o irregular &
build helpers.cu -rdc=true -o separate &
build helpers.cu -rdc=true -dlto -o linked &
wait
./irregular --time | grep -v ^calls >"$output/times.tsv"
paste <(./separate --time | grep ^calls | cut -f1,2) <(./linked --time | grep ^calls | cut -f2) >>"$output/times.tsv"

record() {
  "$hotwarp" profile --overwrite --output "$1" "${@:2}" >/dev/null
  python3 "$here/scrub.py" "$1"
  tar --create --xz --owner 0 --group 0 --file "$output/$1.tar.xz" "$1"
}

record kinds --min-share 0 -- ./irregular lookups lists blocks in_place corners
record lures --min-share 0 -- ./irregular lures
record long -- ./irregular long
record separately -- ./separate calls
record optimised -- ./linked calls
