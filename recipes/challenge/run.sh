#!/usr/bin/env bash
# The domain adaptation experiment, on your own data.
#
# Usage: run.sh [OPTIONS] OOD IND ENROLL TEST TRIALS [EXP]
#
# OOD (out of domain), IND (in domain), ENROLL and TEST are Kaldi data directories; the first two need an utt2spk.
# Results go to EXP, by default exp/challenge. A rerun resumes, and redoes only what has changed.
set -eo pipefail
# shellcheck source=recipes/utils/options.sh
source "$(dirname "$0")/../utils/options.sh"
source "$recipes/challenge/options.sh"
source "$recipes/steps/launch.sh"
source "$recipes/steps/extractor.sh"
source "$recipes/steps/systems.sh"

parse_options "$@"
set -- "${arguments[@]}"
(($# == 5 || $# == 6)) || die "expected OOD IND ENROLL TEST TRIALS [EXP], but got $# arguments. See --help."
sets=(ood ind enroll test) data=("${@:1:4}") trials=$5 exp=${6:-exp/challenge}
tvm_nj=${tvm_nj:-$((nj < 10 ? nj : 10))}
[[ "$* $conf $vectors $extractor $enroll_map $conditions $title ${own_methods[*]}" != *JOB* ]] ||
  die "job runners replace the letters JOB wherever they stand. Use paths without them."
[[ ! $vectors || ! $extractor ]] || die "give --vectors or --extractor, but not both."
source "$recipes/path.sh"
lock_output_folder

models=$exp/models scores=$exp/scores results=$exp/results
ood_labels=${data[0]}/utt2spk ind_labels=${data[1]}/utt2spk
ivectors=false job_mem=''
if [[ $vectors ]]; then
  ood=${data[0]}/$vectors ind=${data[1]}/$vectors enroll=${data[2]}/$vectors test=${data[3]}/$vectors
elif [[ $extractor ]]; then
  ood=$exp/embeddings/ood ind=$exp/embeddings/ind enroll=$exp/embeddings/enroll test=$exp/embeddings/test
else
  ood=$exp/ivectors/ood ind=$exp/ivectors/ind enroll=$exp/ivectors/enroll test=$exp/ivectors/test
  ivectors=true
fi
$ivectors || row4=false

# at STAGE WHAT: whether that stage is to run.
at() {
  ((stage <= $1 && $1 <= stop_stage)) && echo "Stage $1: $2" >&2
}

if ((stage > 1)); then echo "The stages before $stage are taken as they are, even if their inputs changed." >&2; fi
if at 0 "checking the inputs"; then
  check_settings
  check_own_methods "${own_methods[@]}"
  "$python" "$recipes/challenge/check.py" "$vectors" "$enroll_map" "$skip_missing" "$allow_overlap" \
    "$trials" "${data[@]}"
  # This also downloads a pretrained network, which the jobs never do.
  check=(extract-embeddings --vad="$vad" "$extractor")
  if $ivectors; then check=(extract-mfcc --config "$(config mfcc)"); fi
  if [[ ! $vectors ]]; then
    for set in "${data[@]}"; do spkrec "${check[@]}" --check --skip-unreadable="$skip_missing" "$set" "$exp/unused.h5"; done
  fi
fi

if $ivectors && at 1 "features"; then
  for i in "${!sets[@]}"; do
    sharded "features-${sets[i]}" extract-mfcc --config "$(config mfcc)" --skip-unreadable="$skip_missing" \
      "${data[i]}" "$exp/features/${sets[i]}"
  done
fi

if $ivectors && at 2 "the UBM and T, out of domain"; then
  train_extractor extractor ood
fi

if $ivectors && at 3 "i-vectors"; then
  extract_ivectors extractor "$exp/extractor/stats" "$ood"
  for set in ind enroll test; do
    extract_ivectors extractor "$exp/features/$set" "$exp/ivectors/$set"
  done
fi

if [[ $extractor ]] && at 3 "embeddings"; then
  for i in "${!sets[@]}"; do
    sharded "embeddings-${sets[i]}" extract-embeddings --vad="$vad" --skip-unreadable="$skip_missing" \
      "$extractor" "${data[i]}" "$exp/embeddings/${sets[i]}"
  done
fi

if at 4 "the default back end before and after it adapts itself, and a calibrated system"; then
  note_inputs
  train_plda unadapted --config "$(config plda)" "$ood" "$ood_labels"
  adapt_plda adapted --utt2spk "$ind_labels" "$models/unadapted.h5" "$ind"
  spkrec info --choice "$models/adapted.h5"
  score unadapted
  score adapted
  drop_stale_results
  score plain-cosine
  if $ivectors; then extractor=$exp/extractor/tvm.h5; fi
  build_system ${extractor:+--extractor "$extractor"} --start "$models/unadapted.h5" --utt2spk "$ind_labels" "$ind"
fi

# From here on, models are the papers' plain ones, with nothing tuned.
table1=(1-out-of-domain 2-in-domain-whitening 3-in-domain-plda)
if $row4; then table1+=(4-in-domain-extractor); fi
splda=(--config "$(config plda)" --shrink 0)
if at 5 "Table 1"; then
  train_plda "${table1[0]}" "${splda[@]}" "$ood" "$ood_labels"
  train_plda "${table1[1]}" "${splda[@]}" --whiten-on "$ind" "$ood" "$ood_labels"
  train_plda "${table1[2]}" "${splda[@]}" "$ind" "$ind_labels"
  for system in "${table1[@]:0:3}"; do score "$system"; done
  if $row4; then
    own=$exp/extractor-ind
    train_extractor extractor-ind ind
    extract_ivectors extractor-ind "$own/stats" "$own/ind"
    for set in enroll test; do extract_ivectors extractor-ind "$exp/features/$set" "$own/$set"; done
    train_plda "${table1[3]}" "${splda[@]}" "$own/ind" "$ind_labels"
    enroll=$own/enroll test=$own/test score "${table1[3]}"
  fi
  evaluate table1 "${table1[@]}" plain-cosine
fi

methods=(interpolate weighted-likelihood map variational "${own_methods[@]}")
method_names=("${methods[@]##*:}")
if at 6 "the adaptation methods, at alpha 0.5"; then
  train_plda two-cov --model two-cov --shrink 0 --whiten-on "$ind" "$ood" "$ood_labels"
  for method in "${methods[@]}"; do
    case $method in map | variational) start=two-cov ;; *) start=${table1[1]} ;; esac
    adapt_plda "${method##*:}" --method "$method" --alpha 0.5 --shrink 0 --utt2spk "$ind_labels" \
      --out-of-domain "$ood" "$ood_labels" "$models/$start.h5" "$ind"
    score "${method##*:}"
  done
  evaluate methods "${table1[@]:1:2}" "${method_names[@]}" plain-cosine
fi

if at 7 "the tutorial's back ends, out of domain, with an in-domain cohort"; then
  train_plda cosine --model cosine "$ood" "$ood_labels"
  train_plda lda --model cosine --lda "$ood" "$ood_labels"
  train_plda lda-wccn --model cosine --lda --wccn "$ood" "$ood_labels"
  train_plda full-plda --model full --shrink 0 "$ood" "$ood_labels"
  for system in cosine lda lda-wccn full-plda; do
    score "$system"
    score "$system+s-norm" --cohort "$ind"
  done
  evaluate tutorial {cosine,lda,lda-wccn,full-plda}{,+s-norm}
  single plot-vectors plot-vectors --title "$title" --model "$models/full-plda.h5" "$ind" "$ind_labels" \
    "$results/vectors.png"
fi

if at 8 "Figures 2 and 3"; then
  sharded sweep sweep-adaptation --config "$(config sweep)" "${methods[@]/#/--method=}" \
    --two-cov-model "$models/two-cov.h5" --in-domain-model "$models/${table1[2]}.h5" \
    --out-of-domain "$ood" "$ood_labels" \
    ${enroll_map:+--enroll-map "$enroll_map"} --skip-missing="$skip_missing" --allow-overlap="$allow_overlap" \
    "$models/${table1[1]}.h5" "$ind" "$ind_labels" "$enroll" "$test" "$trials" "$exp/sweep"
  spkrec plot-sweep --title "$title" "$exp/sweep" "$results" | tail -n 1
fi

# A run that stops early still ends with a report, of those systems that are current.
if ((stop_stage >= 4)) && stop_stage=9 at 9 "the report"; then
  report adapted system "${table1[@]}" "${method_names[@]}"
fi
