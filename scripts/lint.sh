#!/usr/bin/env bash
# Runs every linter over the named files, or over all code. --format rewrites the C code instead.
set -euo pipefail
cd "$(dirname "$0")/.."

rewrite=
[ "${1:-}" != --format ] || { rewrite=yes && shift; }
files=("$@")
[ $# -gt 0 ] || mapfile -t files < <(find . -type f -not -path './build/*' \
    -not -path './.git/*' -not -path './tests/fixtures/*' -printf '%P\n' | sort)

# check PATTERN COMMAND...: runs the command over the files whose names match.
status=0
check() {
    local pattern=$1
    shift
    printf '%s\n' "${files[@]}" | { grep -E "$pattern" || true; } | xargs -r "$@" || status=1
}

if [ -n "$rewrite" ]; then
    check '\.(c|h|cu|cuh)$' clang-format -i
    exit $status
fi
scripts/check-layers.sh "${RUNNER_LINT_BUILD:-build}" || status=1
check '\.(c|h|cu|cuh)$' clang-format --dry-run --Werror
check '(\.sh|\.bash|^\.ci/run)$' shellcheck
check '\.py$' flake8
check '^(scripts|props)/.*\.py$' mypy
# shellcheck disable=SC2016
check '\.c$' -P "$(nproc)" -n 4 bash -c 'set -o pipefail; clang-tidy --quiet "$@" -- -std=c11 \
    -D_GNU_SOURCE -Irunner -Itests -Imodels 2>&1 | sed "/warnings\? generated/d"' tidy
exit $status
