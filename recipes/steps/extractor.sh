# shellcheck shell=bash disable=SC2034
# From features to i-vectors, with the settings in $conf.

# config NAME: that file of settings. One that $conf lacks is the paper's.
config() {
  if [[ -f $conf/$1.conf ]]; then echo "$conf/$1.conf"; else echo "$root/conf/paper/$1.conf"; fi
}

# A misspelt setting should not wait until its stage, hours from now.
check_settings() {
  local file command
  [[ -d $conf ]] || die "--conf $conf is not a folder. Copy one from $root/conf, and edit it."
  for file in "$conf"/*.conf; do
    case ${file##*/} in
      mfcc.conf) command=extract-mfcc ;;
      ubm.conf | tvm.conf | plda.conf) command=train-$(basename "$file" .conf) ;;
      sweep.conf) command=sweep-adaptation ;;
      *) die "no stage reads $file. A --conf folder holds mfcc.conf, ubm.conf, tvm.conf, plda.conf or sweep.conf." ;;
    esac
    spkrec "$command" --config "$file" --help >/dev/null
  done
}

# train_extractor NAME SET: a UBM, the statistics of SET, and T, all in $exp/NAME.
train_extractor() {
  local folder=$exp/$1 features=$exp/features/$2
  train "$nj" "$1-ubm" train-ubm --config "$(config ubm)" "$features" "$folder/ubm.h5"
  sharded "$1-stats" accumulate-stats "$folder/ubm.h5" "$features" "$folder/stats"
  job_mem=$mem train "$tvm_nj" "$1-tvm" train-tvm --config "$(config tvm)" "$folder"/{ubm.h5,stats,tvm.h5}
}

# extract_ivectors EXTRACTOR STATS|FEATURES VECTORS
extract_ivectors() {
  job_mem=$mem sharded "$1-ivectors-${3##*/}" extract-ivectors "$exp/$1/tvm.h5" "$2" "$3"
}
