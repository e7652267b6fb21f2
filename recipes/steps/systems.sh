# shellcheck shell=bash
# A system has a name, a model in $models and scores in $scores. These train, score and compare systems.

# train_plda SYSTEM ARGUMENT...
train_plda() {
  single "train-$1" train-plda "${@:2}" "$models/$1.h5"
}

# adapt_plda SYSTEM ARGUMENT...
adapt_plda() {
  single "adapt-$1" adapt-plda "${@:2}" "$models/$1.h5"
}

# check_own_methods FILE.py:FUNCTION...: a method's name becomes that of its model and its scores.
check_own_methods() {
  local method
  for method; do
    case ${method##*:} in
      unadapted | adapted | system | cosine | lda) die "the recipe has a system called ${method##*:}. Rename your function." ;;
    esac
    "$python" "$recipes/challenge/check_method.py" "$method"
  done
}

# build_system ARGUMENT...: a set that is too small for a calibrated system still serves the paper's experiments.
build_system() {
  if may_refuse=true single build-system build-system "$@" "$models/system.h5"; then
    score system
  else
    rm -f "$models/system.h5" "$scores/system.h5"
    echo "Going on without a calibrated system." >&2
  fi
}

# score SYSTEM[+VARIANT] OPTION...
score() {
  local model=$models/${1%+*}.h5
  if [[ $1 == plain-cosine ]]; then model=cosine; fi
  single "score-$1" score "${@:2}" ${enroll_map:+--enroll-map "$enroll_map"} --skip-missing="$skip_missing" \
    --allow-overlap="$allow_overlap" "$model" "$enroll" "$test" "$trials" "$scores/$1.h5"
}

# evaluate NAME SYSTEM...: a table and a DET plot in $results.
evaluate() {
  local name=$results/$1
  shift
  compare --bootstrap 0 --tsv "$name.tsv" --det "$name.png" --det "$name.pdf" -- "$@" >/dev/null
}

# Whatever changes the data or the settings also changes the scores of stage 4, so their content stands for all inputs.
inputs_now() {
  spkrec info --fingerprint "$scores/unadapted.h5"
  spkrec info --fingerprint "$scores/adapted.h5"
}

note_inputs() {
  if [[ -f $scores/adapted.h5 && ! -f $scores/inputs ]]; then inputs_now >"$scores/inputs"; fi
}

# A report must not mix in the results of earlier inputs.
drop_stale_results() {
  local now
  now=$(inputs_now)
  if [[ -f $scores/inputs && $(<"$scores/inputs") != "$now" ]]; then
    find "$scores" -name '*.h5' ! -name adapted.h5 ! -name unadapted.h5 -delete
    rm -f "$results"/{table1,methods,tutorial,vectors,figure2,figure3,figure3-*}.{tsv,png,pdf}
  fi
  echo "$now" >"$scores/inputs"
}

# best_first TABLE: its systems, by their EER.
best_first() {
  tail -n +2 "$1" | LC_ALL=C sort -s -g -k2,2 | cut -f1
}

# report SYSTEM...: the closing table, with intervals, and the HTML page, of those systems that have scores.
# The simple baselines come first, with the best of the tutorial's. All are compared with the best baseline.
report() {
  local systems=(unadapted) system
  [[ -f $scores/adapted.h5 ]] || die "$scores has no scores to report. Run from --stage 4 or earlier."
  if [[ -f $scores/plain-cosine.h5 ]]; then
    systems+=(plain-cosine)
    if [[ -f $results/tutorial.tsv ]]; then systems+=("$(best_first "$results/tutorial.tsv" | sed -n 1p)"); fi
    compare --bootstrap 0 --tsv "$scores/baselines.tsv" -- "${systems[@]}" >/dev/null
    mapfile -t systems < <(best_first "$scores/baselines.tsv")
  fi
  for system; do
    if [[ -f $scores/$system.h5 ]]; then systems+=("$system"); fi
  done
  local options=(--no-thresholds --tsv "$results/results.tsv" --report "$results/report.html") labels
  for labels in "${data[2]}/utt2spk" "${data[3]}/utt2spk"; do
    if [[ -f $labels ]]; then options+=(--utt2spk "$labels"); fi
  done
  printf '\n%s\n' "${title:-Results}"
  compare "${options[@]}" ${conditions:+--conditions "$conditions"} -- "${systems[@]}"
  local best=$models/system.h5
  [[ -f $best ]] || best=$models/adapted.h5
  printf '\nTables, plots and report.html are in %s. The system to use is %s.\n' "$results" "$best"
}

# compare OPTION... -- SYSTEM...
compare() {
  local options=() files=() system
  while [[ $1 != -- ]]; do options+=("$1") && shift; done
  for system in "${@:2}"; do files+=("$scores/$system.h5"); done
  spkrec evaluate --title "$title" --skip-missing="$skip_missing" "${options[@]}" "$trials" "${files[@]}"
}
