# shellcheck shell=bash disable=SC2329
# The back end at the paper's size, on simulated vectors in Kaldi archives.

kaldi_train_plda() {
  ivector-mean ark:vectors/ood.ark kaldi/big.mean
  kaldi_centre vectors/ood.ark kaldi/big.mean | ivector-compute-plda ark:vectors/ood.spk2utt ark:- kaldi/big.plda
}

benchmark_backend() {
  local set training=(vectors/ood.ark vectors/ood/utt2spk) sides=(vectors/{enroll,test}.ark)
  "$python" "$recipes/simulated/simulate.py" "$divide" vectors
  for set in ood ind enroll test; do spkrec copy --force "vectors/$set/vectors.h5" "vectors/$set.ark" 2>/dev/null; done
  awk '{ utterances[$2] = utterances[$2] " " $1 } END { for (s in utterances) print s utterances[s] }' vectors/ood/utt2spk >vectors/ood.spk2utt
  cut -d' ' -f1,2 vectors/trials >vectors/pairs

  measure plda.kaldi kaldi_train_plda
  measure plda.ours spkrec train-plda --shrink 0 "${training[@]}" ours/big.plda.h5
  measure two-cov.ours spkrec train-plda --shrink 0 --model two-cov "${training[@]}" ours/big.two-cov.h5
  measure search.ours spkrec train-plda "${training[@]}" ours/big.search.h5
  measure adapt.ours spkrec adapt-plda --utt2spk vectors/ind/utt2spk ours/big.search.h5 vectors/ind.ark ours/big.adapted.h5
  measure scoring.kaldi kaldi_score kaldi/big.{plda,mean} "${sides[@]}" vectors/pairs kaldi/big.scores
  measure scoring.ours spkrec score ours/big.plda.h5 "${sides[@]}" vectors/pairs ours/big.scores
  spkrec evaluate --json --bootstrap 0 vectors/trials {kaldi,ours}/big.scores >costs/backend.json
}
