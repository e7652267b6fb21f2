#!/usr/bin/env bash
# Build the ready-made system from three open corpora, and from copies of them through simulated channels.
#
# Usage: run.sh [OPTIONS] [EXP]
#
# The corpora are LibriSpeech (Panayotov et al., 2015), speechocean762 (Zhang et al., 2021) and mini Speech Commands
# (Warden, 2018), all under CC BY 4.0. It takes about forty minutes on two cores. The results are EXP/default.h5
# and EXP/resnet34.h5, by default in exp/default. To ship them, copy them to spkrec/system.
set -eo pipefail
# shellcheck source=recipes/utils/options.sh
source "$(dirname "$0")/../utils/options.sh"
option books DIR "" "a folder with parts of LibriSpeech (default: download dev-clean, dev-other and test-other into EXP)"
option corpus DIR "" "the unpacked speechocean762 (default: download it into EXP)"
option commands DIR "" "the unpacked mini Speech Commands (default: download it into EXP)"
option channels N 100 "how many channels to simulate (default: 100)"
parse_options "$@"
output_folder exp/default
source "$recipes/path.sh"
lock_output_folder

download() {
  "$python" "$recipes/utils/download.py" "$@"
}
if [[ ! $books ]]; then
  for part in dev-clean dev-other test-other; do
    download "https://www.openslr.org/resources/12/$part.tar.gz" "$exp/books/$part" --books
  done
fi
[[ $corpus ]] || download https://www.openslr.org/resources/101/speechocean762.tar.gz "$exp/download" --corpus
[[ $commands ]] ||
  download https://storage.googleapis.com/download.tensorflow.org/data/mini_speech_commands.zip "$exp/words" --commands

# embed NETWORK CHANNELS
embed() {
  "$python" "$recipes/default/embed.py" "$1" "${books:-$exp/books}" "${corpus:-$exp/download/speechocean762}" \
    "${commands:-$exp/words/mini_speech_commands}" "$2" "$exp/$1.npz"
}
embed campplus "$channels"
embed resnet34 $(((channels + 3) / 4)) # it is much slower
"$python" "$recipes/default/train.py" "$exp"
echo "The systems are $exp/default.h5 and $exp/resnet34.h5"
