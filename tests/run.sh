#!/usr/bin/env bash
# Run the tests, after installing what they need into .venv. Arguments go to pytest.
set -eo pipefail
# shellcheck source=recipes/utils/setup.sh
source "$(dirname "$0")/../recipes/utils/setup.sh"
use_venv test
cd "$root"
exec python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile "$@"
