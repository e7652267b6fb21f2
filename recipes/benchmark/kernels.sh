# shellcheck shell=bash disable=SC2329
# The extractor at the paper's size, on real frames and a trained UBM. Utterances have 15,000 frames.
# A cost per utterance is the difference between a run on many utterances and one on few, so loading a model is not counted.

ours_ubm_iteration() {
  for step in "$@"; do
    spkrec train-ubm --step "$step" --num-gauss "$num_gauss" --num-iters 2 ours/ood.feats.h5 ours/big.ubm.h5
  done
}

ours_tvm_step() {
  spkrec train-tvm --ivector-dim "$rank" --step "$@" ours/{big.ubm,big.stats,big.tvm}.h5
}

benchmark_kernels() {
  local size frames
  frames=$("$python" -c 'import h5py; print(len(h5py.File("ours/ood.feats.h5")["features"]))')
  rm -rf ours/big.*.work
  measure ubm-start.ours ours_ubm_iteration init
  # Two iterations, which the report halves: Kaldi's program crashes when asked for one.
  measure ubm-iteration.ours ours_ubm_iteration accumulate update accumulate update
  measure ubm-iteration.kaldi gmm-global-init-from-feats --num-iters=2 --num-threads=1 --num-frames="$frames" \
    --num-gauss="$num_gauss" --num-gauss-init="$num_gauss" ark:kaldi/ood.feats kaldi/discarded.ubm

  prepare utterances
  gmm-global-copy kaldi/big.ubm.txt kaldi/big.ubm 2>>log/start
  for size in few many; do
    measure "statistics-$size.kaldi" kaldi_posteriors kaldi/big.ubm "kaldi/$size"
    measure "statistics-$size.ours" spkrec accumulate-stats ours/{big.ubm,"$size.feats","$size.stats"}.h5
  done

  # Our utterances cost too little to time a hundred of them, so we get more. The values in T do not affect either side.
  kaldi_start_extractor kaldi/big.ubm "$rank" kaldi/big.tvm 2>>log/start
  measure tvm-start.ours ours_tvm_step init
  for size in few:1/10 many:1/1; do
    set -- "${size%:*}" "${size#*:}"
    rm -rf ours/big.ivectors ours/big.tvm.h5.work/accumulators
    measure "ivector-$1.kaldi" ivector-extract kaldi/big.tvm ark:"kaldi/$1".{feats,post,ark}
    measure "ivector-$1.ours" spkrec extract-ivectors --job "$2" ours/{big.tvm.h5.work/model.h5,big.stats.h5,big.ivectors}
    measure "e-step-$1.kaldi" ivector-extractor-acc-stats --num-threads=1 kaldi/big.tvm ark:"kaldi/$1".{feats,post} /dev/null
    measure "e-step-$1.ours" ours_tvm_step accumulate --job "$2"
  done
}
