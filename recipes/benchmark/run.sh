#!/usr/bin/env bash
# Time spkrec and the real Kaldi on the same inputs, and check how spkrec scales.
#
# Usage: run.sh [OPTIONS] [EXP]
#
# Kaldi's programs must be on PATH. Allow an hour and a half, 12 GB of memory and 25 GB in EXP, by default exp/benchmark.
set -eo pipefail
# shellcheck source=recipes/utils/options.sh
source "$(dirname "$0")/../utils/options.sh"
source "$recipes/speechocean/corpus.sh"
all_parts=speech,paper,kernels,backend,systems,scale,everything
option parts LIST $all_parts "some of $all_parts, in that order (default: all).
kernels, systems and everything need speech, and scale needs kernels too, from this run or an earlier one"
option divide N 1 "shrink the data and the models by this, to try the script (default: 1)"
parse_options "$@"
output_folder exp/benchmark
[[ ,$parts =~ ^(,speech)?(,paper)?(,kernels)?(,backend)?(,systems)?(,scale)?(,everything)?$ ]] || die "--parts is '$parts'. See --help."
command -v ivector-compute-plda >/dev/null ||
  die "Kaldi's programs are not on PATH. One source is conda-forge: conda create -p DIR -c conda-forge 'kaldi=*=cpu*'"
source "$recipes/path.sh"
[[ $exp == /* ]] || exp=$PWD/$exp
lock_output_folder

if [[ $parts == speech* || $parts == paper* ]]; then prepare_speechocean "$exp/protocol"; fi
# As pip does when it installs a package, so that no timed command compiles our source.
"$python" -c 'import compileall, spkrec; compileall.compile_dir(spkrec.__path__[0], quiet=2)'
mkdir -p "$exp"/{costs,log,ours,kaldi}
cd "$exp"

# Each measured piece of work is a function, which a fresh shell runs. So all that follows is exported.
set -a
export python recipes OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 LC_ALL=C.UTF-8
conf=$root/conf/benchmark
num_gauss=$((2048 / divide)) rank=$((600 / divide)) small_gauss=$((256 / divide + 8 * (divide > 1)))
small_rank=$((100 / divide + 8 * (divide > 1)))

# measure NAME COMMAND...: its cost goes to costs/NAME.
measure() {
  echo "$1" >&2
  "$python" -S "$recipes/benchmark/measure.py" "costs/$1" "$BASH" -eo pipefail -c '"$@"' - "${@:2}" >"log/$1" 2>&1 ||
    die "$1 failed. Its log ends: $(tail -n 5 "log/$1")"
}

# prepare WHAT: inputs that are not timed.
prepare() {
  "$python" "$recipes/benchmark/inputs.py" "$1" "$divide"
}

source "$recipes/benchmark/speech.sh"
source "$recipes/benchmark/paper.sh"
source "$recipes/benchmark/kernels.sh"
source "$recipes/benchmark/backend.sh"
source "$recipes/benchmark/systems.sh"
source "$recipes/benchmark/scale.sh"
benchmark_everything() {
  "$python" "$recipes/benchmark/everything.py" data/ood "$divide" >costs/everything
}
for part in ${parts//,/ }; do "benchmark_$part"; done
"$python" "$recipes/benchmark/report.py" "$divide" | tee results.txt
