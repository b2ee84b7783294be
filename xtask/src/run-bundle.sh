#!/bin/sh
# Runs the conformance suite on each device of this machine, then the tests, examples and benchmarks.
# Usage: run.sh [FOLDER]. Reports and logs go to FOLDER, which is `results` without it.
here=$(cd "$(dirname "$0")" && pwd)
results=${1:-results}
mkdir -p "$results" || exit
failed=

step() {
    name=$1
    shift
    echo "== $name"
    "$@" >"$results/$name.log" 2>&1 || failed="$failed $name"
    tail -n 70 "$results/$name.log"
}

conform() {
    step "conform-$1" "$here/hal" conform --device "$2" --report "$results/$1.json"
}

step devices "$here/hal" devices
"$here/hal" devices --json >"$results/devices.json"
for id in $(grep -oE '^[a-z]+:[0-9]+' "$results/devices.log"); do
    conform "$(echo "$id" | tr : -)" "$id"
done
for program in vendors raw adopt allocations model load random_wgsl tiny matmul sort cg; do
    step "$program" "$here/$program"
done

if grep -q '^cuda:' "$results/devices.log"; then
    step cublas "$here/cublas"
    export HAL_HIP_LIBRARY="$here/hal_hip_sim" HAL_HIPRTC_LIBRARY="$here/hal_hip_sim"
    export HAL_STAND_IN_CUDA=libcuda.so.1 HAL_STAND_IN_SOURCES="$here/sources"
    conform hip-stand-in hip:0
    unset HAL_HIP_LIBRARY HAL_HIPRTC_LIBRARY
else
    echo "SKIPPED: cuBLAS and the HIP stand-in: there is no CUDA device"
fi
export HAL_NVCC_OUTPUT="$here/nvcc"
command -v valgrind >/dev/null && export HAL_VALGRIND=valgrind
step benchmarks "$here/hal-benches"

[ -z "$failed" ] || { echo "FAILED:$failed"; exit 1; }
