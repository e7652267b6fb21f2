# shellcheck shell=bash disable=SC2329
# The whole way from WAV files to scores at the paper's size, with the stages of speech.sh and one back end.

ours_one_back_end() {
  spkrec train-plda --shrink 0 ours/ood.h5 data/ood/utt2spk ours/plda.h5
  spkrec score ours/{plda,enroll,test}.h5 data/trials ours/scores
}
kaldi_one_back_end() {
  ivector-mean ark:kaldi/ood.ark kaldi/ood.mean
  kaldi_centre kaldi/ood.{ark,mean} | ivector-compute-plda ark:data/ood/spk2utt ark:- kaldi/ood.plda
  kaldi_score kaldi/ood.{plda,mean} kaldi/{enroll,test}.ark data/pairs kaldi/scores
}

benchmark_paper() (
  export gaussians=$num_gauss dimensions=$rank sets="ood enroll test"
  mkdir -p paper/{costs,log,ours,kaldi}
  cd paper || exit
  prepare joined
  cut -d' ' -f1,2 data/trials >data/pairs
  # Kaldi's five iterations of T would take an hour, and each does the same work. So one is run, and counts five times.
  for stage in features ubm before_iterations iteration ivectors one_back_end; do
    measure "paper-$stage.kaldi" "kaldi_$stage"
  done
  for stage in features ubm extractor ivectors one_back_end; do
    measure "paper-$stage.ours" "ours_$stage"
  done
  rm kaldi/{tvm,sums}
  cp costs/* ../costs
)
