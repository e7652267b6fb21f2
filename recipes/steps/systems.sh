# shellcheck shell=bash disable=SC2154
# A system has a name, a model in $models and scores in $scores. These train, score and compare systems.

scored='' # the systems that this run has scored, or found up to date

# train_plda SYSTEM ARGUMENT...
train_plda() {
  single "train-$1" train-plda "${@:2}" "$models/$1.h5"
}

# adapt_plda SYSTEM ARGUMENT...
adapt_plda() {
  single "adapt-$1" adapt-plda "${@:2}" "$models/$1.h5"
}

show_choice() {
  spkrec info "$models/$1.h5" | sed -n '/^setting chosen:/{ s/[{}"]//g; s/_/ /g; s/: / /g; s/, held out eer.*//
    s/^setting chosen/Chosen on held-out in-domain speakers:/p; }'
}

# score SYSTEM[+VARIANT] OPTION...
score() {
  single "score-$1" score "${@:2}" ${enroll_map:+--enroll-map "$enroll_map"} --skip-missing="$skip_missing" \
    "$models/${1%+*}.h5" "$enroll" "$test" "$trials" "$scores/$1.h5"
  scored+=" $1 "
}

# evaluate NAME SYSTEM...: a table and a DET plot in $results.
evaluate() {
  local name=$results/$1
  shift
  compare --bootstrap 0 --tsv "$name.tsv" --det "$name.png" --det "$name.pdf" -- "$@" >/dev/null
}

# Whatever changes the data or the settings changes stage 4. So a file that is older than its scores may be stale.
is_current() {
  [[ -f $1 && ! $1 -ot $scores/unadapted.h5 && ! $1 -ot $scores/adapted.h5 ]]
}

# report UNADAPTED ADAPTED SYSTEM...: the closing table, with intervals, and the HTML page.
report() {
  local systems=("$1" "$2") system file
  [[ -f $scores/$2.h5 ]] || die "$scores has no scores to report. Run from --stage 4 or earlier."
  for system in "${@:3}"; do
    if [[ $scored == *" $system "* ]] || is_current "$scores/$system.h5"; then systems+=("$system"); fi
  done
  for file in "$results"/{table1,methods,tutorial,vectors,figure2,figure3,figure3-*}.{tsv,png,pdf}; do
    is_current "$file" || rm -f "$file"
  done
  local options=(--no-thresholds --tsv "$results/results.tsv" --report "$results/report.html") labels
  for labels in "${data[2]}/utt2spk" "${data[3]}/utt2spk"; do
    if [[ -f $labels ]]; then options+=(--utt2spk "$labels"); fi
  done
  printf '\n%s\n' "${title:-Results}"
  compare "${options[@]}" ${conditions:+--conditions "$conditions"} -- "${systems[@]}"
  printf '\nTables, plots and report.html are in %s. The system to use is %s.\n' "$results" "$models/adapted.h5"
}

# compare OPTION... -- SYSTEM...
compare() {
  local options=() files=() system
  while [[ $1 != -- ]]; do options+=("$1") && shift; done
  for system in "${@:2}"; do files+=("$scores/$system.h5"); done
  spkrec evaluate --title "$title" --skip-missing="$skip_missing" "${options[@]}" "$trials" "${files[@]}"
}
