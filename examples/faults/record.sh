#!/usr/bin/env bash
# Times and captures the pairs. Needs a GPU, hotwarp, ncu and nsys (or $NSYS).
# Usage: record.sh BUILD_DIR OUTPUT_DIR [STEP...]   Steps: times profile slow traces basic fixed (default: all)
# $PROGRAMS limits the traces to some programs.
set -euo pipefail

build=$(realpath "$1")
mkdir -p "$2"
cd "$2"
shift 2

counters() {
  ncu --clock-control none --profile-from-start off --force-overwrite "$@" >>profilers.log
}

record_times() {
  for kind in kernels programs; do
    for process in 1 2 3; do
      for side in slow fixed; do
        "$build/faults_${kind}_$side" >"$kind-$side-$process.times"
      done
    done
  done
}

record_profile() {
  hotwarp profile --min-share 0 --count 70 --overwrite --output kernels-slow.result -- \
    "$build/faults_kernels_slow" --profiled >>profilers.log
}

record_slow() {
  counters --set full --import-source on -o kernels-slow "$build/faults_kernels_slow" --profiled
}

record_fixed() {
  counters --set full --import-source on -o kernels-fixed "$build/faults_kernels_fixed" --profiled
}

record_basic() {
  counters --set basic -o kernels-basic "$build/faults_kernels_slow" --profiled
}

record_traces() {
  local program=$build/faults_programs_slow
  for name in ${PROGRAMS:-$("$program" --list)}; do
    "${NSYS:-nsys}" profile -t cuda,nvtx --sample none --cpuctxsw none --cuda-graph-trace node \
      --force-overwrite true -o "$name-slow" "$program" "$name" >>profilers.log 2>&1
    # Only counters can show that a chain of kernels is bound by DRAM.
    if [[ $name == *chain* ]]; then
      counters --set full --import-source on --nvtx --launch-count 5 -o "$name-slow" "$program" "$name"
    fi
  done
}

(($#)) || set -- times profile slow traces basic fixed
for step; do
  "record_$step"
  echo "$step done after $SECONDS s"
done
