# shellcheck shell=bash
# Source this to have spkrec and the job runners on PATH, and $python as the interpreter that has spkrec.
# If spkrec is not on PATH already, it is installed into the checkout's .venv.
# shellcheck source=recipes/utils/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/utils/setup.sh"

command -v spkrec >/dev/null || use_venv ""
python=$(spkrec recipe --python)
[[ :$PATH: == *":${python%/*}:"* ]] || PATH=${python%/*}:$PATH
export PATH=$recipes/utils:$PATH
