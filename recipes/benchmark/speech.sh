# shellcheck shell=bash disable=SC2329
# Real speech, from WAV files to the scores of four systems. Both sides take the front end from conf/benchmark,
# and the same sizes. Everything else of ours has its default.

ours_features() {
  for set in $sets; do spkrec extract-mfcc --config "$conf/mfcc.conf" "data/$set" "ours/$set.feats.h5"; done
}
kaldi_features() {
  local set raw
  for set in $sets; do
    raw=ark:kaldi/$set.mfcc
    compute-mfcc-feats --config="$conf/mfcc.conf" "scp:data/$set/wav.scp" "$raw"
    compute-vad --vad-energy-threshold=5.5 --vad-energy-mean-scale=0.5 "$raw" ark:kaldi/voiced
    add-deltas --delta-order=1 --delta-window=3 "$raw" ark:- |
      apply-cmvn-sliding --center --norm-vars --cmn-window=300 ark:- ark:- |
      select-voiced-frames ark:- ark:kaldi/voiced "ark:kaldi/$set.feats"
  done
}

ours_ubm() {
  spkrec train-ubm --num-gauss "$gaussians" "$@" ours/ood.feats.h5 ours/ubm.h5
}
# The schedule of Kaldi's sid/train_diag_ubm.sh.
kaldi_ubm() {
  local feats=ark:kaldi/ood.feats ubm=kaldi/ubm
  gmm-global-init-from-feats --num-gauss="$gaussians" --num-gauss-init=$((gaussians / 2)) --num-iters=20 \
    --num-frames=500000 --min-gaussian-weight=0.0001 --num-threads=1 $feats $ubm
  gmm-gselect --n=30 $ubm $feats ark:kaldi/selected
  for _ in {1..4}; do
    gmm-global-acc-stats --gselect=ark:kaldi/selected $ubm $feats - |
      gmm-global-est --remove-low-count-gaussians=false $ubm - $ubm.next
    mv $ubm.next $ubm
  done
}

ours_extractor() {
  spkrec accumulate-stats "$@" ours/{ubm,ood.feats,stats}.h5
  spkrec train-tvm --ivector-dim "$dimensions" ours/{ubm,stats,tvm}.h5
}
kaldi_posteriors() {
  gmm-global-get-post --n=20 --min-post=0.025 "$1" "ark:$2.feats" "ark:$2.post"
}
kaldi_start_extractor() {
  gmm-global-to-fgmm "$1" - | ivector-extractor-init --use-weights=false --ivector-dim="$2" - "$3"
}
kaldi_before_iterations() {
  kaldi_posteriors kaldi/{ubm,ood}
  kaldi_start_extractor kaldi/ubm "$dimensions" kaldi/tvm
}
kaldi_iteration() {
  ivector-extractor-acc-stats --num-threads=1 kaldi/tvm ark:kaldi/ood.{feats,post} kaldi/sums
  ivector-extractor-est --num-threads=1 kaldi/{tvm,sums,tvm.next}
  mv kaldi/tvm{.next,}
}
kaldi_extractor() {
  kaldi_before_iterations
  for _ in {1..5}; do kaldi_iteration; done
}

ours_ivectors() {
  spkrec extract-ivectors ours/{tvm,stats,ood}.h5
  for set in ${sets#ood}; do spkrec extract-ivectors "$@" ours/{tvm,"$set".feats,"$set"}.h5; done
}
kaldi_ivectors() {
  for set in $sets; do
    [[ $set == ood ]] || kaldi_posteriors kaldi/{ubm,"$set"}
    ivector-extract kaldi/tvm ark:kaldi/"$set".{feats,post,ark}
  done
}

ours_scores() {
  spkrec train-plda --shrink 0 ours/ood.h5 data/ood/utt2spk ours/1.h5
  spkrec train-plda --shrink 0 --whiten-on ours/ind.h5 ours/ood.h5 data/ood/utt2spk ours/2.h5
  spkrec train-plda --shrink 0 ours/ind.h5 data/ind/utt2spk ours/3.h5
  spkrec adapt-plda --shrink 0 --alpha 0.5 --utt2spk data/ind/utt2spk ours/{2,ind,4}.h5
  for row in 1 2 3 4; do spkrec score ours/{$row,enroll,test}.h5 data/trials ours/$row.scores; done
}
# kaldi_centre VECTORS MEAN: as Kaldi's back end wants them, on standard output.
kaldi_centre() {
  ivector-subtract-global-mean "$2" "ark:$1" ark:- | ivector-normalize-length ark:- ark:-
}
# kaldi_score PLDA MEAN ENROLL TEST PAIRS SCORES
kaldi_score() {
  ivector-plda-scoring "$1" ark:<(kaldi_centre "$3" "$2") ark:<(kaldi_centre "$4" "$2") "$5" "$6"
}
kaldi_scores() {
  local row=0 system
  for set in ood ind; do
    ivector-mean ark:kaldi/$set.ark kaldi/$set.mean
    kaldi_centre kaldi/$set.{ark,mean} | ivector-compute-plda ark:data/$set/spk2utt ark:- kaldi/$set.plda
  done
  kaldi_centre kaldi/ind.{ark,mean} |
    ivector-adapt-plda --within-covar-scale=0.75 --between-covar-scale=0.25 kaldi/ood.plda ark:- kaldi/adapted.plda
  for system in ood:ood ood:ind ind:ind adapted:ind; do
    kaldi_score "kaldi/${system%:*}.plda" "kaldi/${system#*:}.mean" kaldi/{enroll,test}.ark data/pairs \
      "kaldi/$((++row)).scores"
  done
}

benchmark_speech() {
  local stage
  export gaussians=$small_gauss dimensions=$small_rank sets="ood ind enroll test"
  prepare audio
  cut -d' ' -f1,2 data/trials >data/pairs

  # Not timed: the same system with no pruning, to show what that shortcut costs. The loop is compiled here too.
  { ours_features && ours_ubm && ours_ubm --exact && ours_extractor --exact && ours_ivectors --exact && ours_scores; } &>log/exact
  spkrec evaluate --json --bootstrap 0 data/trials ours/{1,2,3,4}.scores >costs/exact.json

  for stage in features ubm extractor ivectors scores; do
    measure "$stage.kaldi" "kaldi_$stage"
    measure "$stage.ours" "ours_$stage"
  done
  spkrec evaluate --json --bootstrap 0 data/trials kaldi/{1,2,3,4}.scores >costs/kaldi.json
  spkrec evaluate --json --bootstrap 0 data/trials ours/{1,2,3,4}.scores >costs/ours.json
  spkrec extract-ivectors --exact ours/{tvm,test.feats,test.exact}.h5 2>>log/exact
}
