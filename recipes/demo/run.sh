#!/usr/bin/env bash
# A minute on synthetic voices: mismatch hurts, and adaptation recovers.
#
# Usage: run.sh [OPTIONS] [EXP]
#
# It needs no data. Results go to EXP, by default exp/demo.
set -eo pipefail
# shellcheck source=recipes/utils/options.sh
source "$(dirname "$0")/../utils/options.sh"
source "$recipes/challenge/options.sh"
parse_options "$@"
output_folder exp/demo
source "$recipes/path.sh"
lock_output_folder

echo "These voices are synthetic. The error rates show how the tools work, and say nothing about real speech."
"$python" "$recipes/demo/synthesise.py" "$exp/data"
run_challenge --conf "$root/conf/demo" --title "Synthetic voices" "$exp/data"
