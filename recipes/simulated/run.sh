#!/usr/bin/env bash
# The back-end experiments at the paper's size, on simulated vectors.
#
# Usage: run.sh [OPTIONS] [EXP]
#
# This is a simulation, and not a reproduction of the paper. Results go to EXP, by default exp/simulated.
set -eo pipefail
# shellcheck source=recipes/utils/options.sh
source "$(dirname "$0")/../utils/options.sh"
option divide N 1 "divide the dimension and the numbers of speakers by this, for a quick look (default: 1)"
source "$recipes/challenge/options.sh"
parse_options "$@"
output_folder exp/simulated
source "$recipes/path.sh"
lock_output_folder

echo "These vectors are simulated. The results are not a reproduction of the paper's."
"$python" "$recipes/simulated/simulate.py" "$divide" "$exp/data"
run_challenge --conf "$root/conf/simulated" --vectors vectors.h5 --title "Simulation" "$exp/data"
