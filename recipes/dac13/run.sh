#!/usr/bin/env bash
# The paper's Switchboard-to-SRE challenge, for holders of the LDC corpora.
#
# Usage: run.sh --ldc DIR [OPTIONS] [EXP]
#        run.sh --data DIR [OPTIONS] [EXP]
#
# Results go to EXP, by default exp/dac13. This recipe runs 40 jobs a stage, and asks 8G for those that hold T.
set -eo pipefail
# shellcheck source=recipes/utils/options.sh
source "$(dirname "$0")/../utils/options.sh"
option ldc DIR "" "a folder with each corpus, or a link to it, under its catalogue number, such as LDC97S62"
option speaker-list FILE "" "the speakers of SRE 04 to 08, from OpenSLR resource 15 (default: download it into EXP)"
option partial BOOL false "go on although some training corpora are absent (default: false)"
option data DIR "" "instead of --ldc: ready Kaldi data directories ood (SWB), ind (SRE), enroll, test, and trials"
source "$recipes/challenge/options.sh"
parse_options "$@"
output_folder exp/dac13
[[ ($ldc && ! $data) || ($data && ! $ldc) ]] || die "give either --ldc or --data. See --help."
source "$recipes/path.sh"
lock_output_folder

data=${data:-$exp/data}
if [[ $ldc ]] && ((stage == 0)); then
  if [[ ! $speaker_list ]]; then
    "$python" "$recipes/utils/download.py" https://www.openslr.org/resources/15/speaker_list.tgz \
      "$exp/download" --speaker-list
    speaker_list=$exp/download/speaker_list
  fi
  "$python" "$recipes/dac13/make_sets.py" "$ldc" "$speaker_list" "$partial" "$data"
fi
"$python" "$recipes/dac13/compare.py" counts "$data"

run_challenge --nj 40 --mem 8G --title "Switchboard to SRE" "$data"
if ((stop_stage >= 5)); then "$python" "$recipes/dac13/compare.py" results "$exp/results/table1.tsv"; fi
