#!/usr/bin/env bash
# Real speech: a system trained on adults is adapted to children (speechocean762).
#
# Usage: run.sh [OPTIONS] [EXP]
#
# Results go to EXP, by default exp/speechocean. The corpus is by Zhang et al. (2021), under CC BY 4.0.
set -eo pipefail
# shellcheck source=recipes/utils/options.sh
source "$(dirname "$0")/../utils/options.sh"
source "$recipes/speechocean/corpus.sh"
source "$recipes/challenge/options.sh"
parse_options "$@"
output_folder exp/speechocean
source "$recipes/path.sh"
lock_output_folder

prepare_speechocean "$exp/data"
run_challenge --conf "$root/conf/speechocean" --title "speechocean762, adults to children" "$exp/data"
