#!/usr/bin/env bash
# Run the tests, after installing what they need into .venv. Arguments go to pytest, and --slow adds the long tests.
set -eo pipefail
# shellcheck source=recipes/utils/setup.sh
source "$(dirname "$0")/../recipes/utils/setup.sh"
use_venv test
cd "$root"
python -m compileall -q spkrec || true # the tests start spkrec hundreds of times
exec python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder "$@"
