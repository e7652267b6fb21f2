#!/usr/bin/env bash
# The challenge on open data: a pretrained network's back end is adapted from read speech to one-second words.
#
# Usage: run.sh [OPTIONS] [EXP]
#
# The old domain is the adults of speechocean762 (Zhang et al., 2021), and the new one is mini Speech Commands
# (Warden, 2018). Both are under CC BY 4.0. Results go to EXP, by default exp/commands.
set -eo pipefail
# shellcheck source=recipes/utils/options.sh
source "$(dirname "$0")/../utils/options.sh"
source "$recipes/speechocean/corpus.sh"
option commands DIR "" "the unpacked mini Speech Commands (default: download it into EXP)"
source "$recipes/challenge/options.sh"
parse_options "$@"
output_folder exp/commands
source "$recipes/path.sh"
lock_output_folder

if [[ ! $commands ]]; then
  "$python" "$recipes/utils/download.py" \
    https://storage.googleapis.com/download.tensorflow.org/data/mini_speech_commands.zip "$exp/words" --commands
fi
"$python" "$recipes/commands/prepare_words.py" "${commands:-$exp/words/mini_speech_commands}" "$exp/data"
prepare_speechocean "$exp/data" adults
# These clips hold nothing but speech. The detector would lose the faintest words, and so flatter the error rates.
run_challenge --extractor campplus --conf "$root/conf/commands" --vad false \
  --title "Read speech to one-second commands" "$exp/data"
