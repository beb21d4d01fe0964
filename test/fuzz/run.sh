#!/usr/bin/env bash
# Usage: [FUZZ_SECONDS=300] run.sh [TARGET]...
# Builds the libFuzzer targets with ASan and UBSan and runs each. Logs, the corpus and any finding
# are left in build-fuzz/.
set -euo pipefail
cd "$(dirname "$0")/../.."

targets=("$@")
if ((${#targets[@]} == 0)); then
  mapfile -t targets < <(basename -s _fuzz.cc test/fuzz/*_fuzz.cc)
fi

cmake -S . -B build-fuzz -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER=clang++-16 \
  -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS='-O1 -gline-tables-only' -DCMAKE_UNITY_BUILD=ON \
  -DNODEFIT_FUZZ=ON -DNODEFIT_SANITIZE=address,undefined,fuzzer-no-link
cmake --build build-fuzz -j "$(nproc)" --target fuzzers
PYTHONPATH="test" /usr/bin/python3 test/fuzz/seeds.py build-fuzz/corpus

fuzz() {
  local log=build-fuzz/$1.log
  if "build-fuzz/$1_fuzz" "build-fuzz/corpus/$1" -max_total_time="${FUZZ_SECONDS:-300}" \
    -max_len=4096 -timeout=20 -close_fd_mask=2 -artifact_prefix="build-fuzz/$1-" </dev/null >"$log" 2>&1; then
    echo "$1: $(tail -n 1 "$log")"
  else
    echo "$1: FAILED, see $log"
    return 1
  fi
}
export -f fuzz
# shellcheck disable=SC2016  # $1 is for the inner shell.
printf '%s\n' "${targets[@]}" | xargs -P "$(nproc)" -n 1 bash -c 'fuzz "$1"' -
