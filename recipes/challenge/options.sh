# shellcheck shell=bash disable=SC2034
# The options of the experiment. A recipe that ends in the challenge accepts them too, and passes them on.

first_passed_on=${#option_names[@]}
option conf DIR "$root/conf/paper" "settings: mfcc.conf, ubm.conf, tvm.conf, plda.conf, sweep.conf (default: the recipe's)"
option stage STAGE 0 "start here: 0 checks, 1 features, 2 extractor, 3 vectors, 4 the adapted systems, 5 Table 1,
6 the four methods, 7 the tutorial's back ends, 8 Figures 2 and 3, 9 the report"
option stop-stage STAGE 9 "stop after this one"
option extractor NAME "" "use this pretrained network, such as campplus, and skip stages 1 and 2"
option vad BOOL true "with --extractor, cut out what is not speech (default: true)"
option vectors NAME "" "take each set's vectors from the file NAME in its directory, and skip stages 1 to 3"
option nj N 1 "jobs for each stage that can be split (default: 1, on all cores)"
option tvm-nj N "" "jobs for training T, each with a large accumulator (default: --nj, at most 10)"
option cmd RUNNER "" "run.py, slurm.py or your own, with its options (default: as in cmd.sh)"
option threads N "" "threads for each job (default: the runner's choice)"
option mem SIZE "" "memory for each job that holds T, such as 8G (default: the runner's choice)"
option enroll-map FILE "" "a spk2utt, if the trials name speakers who enrol with several utterances"
option conditions FILE "" "'id value' lines, or a spk2gender: also report each value's trials"
option skip-missing BOOL false "go on without unreadable audio, and trials that lack a vector (default: false)"
option allow-overlap BOOL false "go on although test speakers are among the training speakers (default: false)"
option method METHOD "" "a method of your own, as FILE.py:FUNCTION, to stand beside the paper's four. Repeat for more"
option row4 BOOL true "train a second extractor in domain, for row 4 of Table 1 (default: true)"
option title TEXT "" "for the plots and the report"
source "$recipes/cmd.sh"
