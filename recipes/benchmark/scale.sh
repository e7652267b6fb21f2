# shellcheck shell=bash disable=SC2329
# spkrec alone: two threads, ten times the data, and inputs that would not fit in memory if handled naively.

# within_1gb COMMAND...: the statistics of the tenfold set are twice this size.
within_1gb() {
  ulimit -d 1000000
  "$@"
}

benchmark_scale() {
  local threads times
  measure help.ours spkrec --help
  prepare scale

  for threads in 1 2; do
    set -- --num-threads "$threads"
    rm -rf ours/big.tvm.h5.work/accumulators
    measure "threads-features.$threads" spkrec extract-mfcc "$@" --config "$conf/mfcc.conf" scale/calls scale/calls.h5
    measure "threads-ubm.$threads" spkrec train-ubm "$@" --num-gauss "$num_gauss" --num-iters 2 ours/many.feats.h5 scale/ubm.h5
    measure "threads-statistics.$threads" spkrec accumulate-stats "$@" ours/{big.ubm,many.feats,many.stats}.h5
    measure "threads-e-step.$threads" ours_tvm_step accumulate "$@"
    measure "threads-ivectors.$threads" spkrec extract-ivectors "$@" ours/{big.tvm.h5.work/model,big.stats}.h5 scale/big.h5
  done
  measure tvm-update.ours ours_tvm_step update

  for times in 1 10; do
    set -- scale/x$times.{feats,stats,vectors}.h5
    measure "growth-extract-mfcc.$times" within_1gb spkrec extract-mfcc --config "$conf/mfcc.conf" "scale/x$times" "$1"
    measure "growth-train-ubm.$times" within_1gb spkrec train-ubm --num-gauss "$small_gauss" --num-iters 1 "$1" scale/ubm.h5
    measure "growth-accumulate-stats.$times" within_1gb spkrec accumulate-stats ours/ubm.h5 "$1" "$2"
    measure "growth-train-tvm.$times" within_1gb spkrec train-tvm --ivector-dim "$small_rank" --num-iters 1 ours/ubm.h5 "$2" scale/tvm.h5
    measure "growth-extract-ivectors.$times" within_1gb spkrec extract-ivectors ours/tvm.h5 "$2" "$3"
  done
  rm scale/x*.h5

  measure large-hour.ours spkrec extract-mfcc scale/hour scale/hour.h5
  measure large-plda.ours spkrec train-plda scale/million.{npz,utt2spk} scale/plda.h5
  measure large-sparse.ours spkrec score scale/{plda.h5,side.npz,side.npz,sparse.trials,sparse.scores}
  measure large-score.ours spkrec score scale/{plda.h5,side.npz,side.npz,dense.trials,dense.scores}
  measure large-evaluate.ours spkrec evaluate scale/dense.{trials,scores}
  rm scale/dense.*
}
