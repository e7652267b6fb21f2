# shellcheck shell=bash
# Three ways to run a spkrec command through $cmd. Each logs to $exp/log/NAME.JOB.log and redoes only what is stale.

# single NAME COMMAND ARGUMENT...: as one job.
single() {
  launch 1 "$1" spkrec --reuse "${@:2}"
}

# sharded NAME COMMAND ARGUMENT... FOLDER: as $nj jobs, each of which writes one shard.
sharded() {
  drop_shards "${*: -1}" "$nj"
  launch "$nj" "$1" spkrec --reuse "$2" --job "JOB/$nj" "${@:3}"
}

# train JOBS NAME COMMAND ARGUMENT... MODEL: EM, with each E-step split into JOBS.
train() {
  local jobs=$1 name=$2 work=${*: -1}.work pass=0
  shift 2
  if ((jobs == 1)); then
    single "$name" "$@"
    return
  fi
  single "$name-init" "$1" --step init "${@:2}"
  drop_shards "$work/accumulators" "$jobs"
  # Listing the parent makes a network disk forget what it had cached about the folder.
  while ls "${work%/*}" >/dev/null && [[ -d $work ]]; do
    launch "$jobs" "$name-accumulate$((++pass))" spkrec "$1" --step accumulate --job "JOB/$jobs" "${@:2}"
    launch 1 "$name-update$pass" spkrec "$1" --step update "${@:2}"
  done
}

# drop_shards FOLDER N: remove the shards that a run with more than N jobs left.
drop_shards() {
  local shard
  for shard in "$1"/*.h5; do
    if [[ ${shard##*/} =~ ^([0-9]+)\.h5$ ]] && ((10#${BASH_REMATCH[1]} > $2)); then rm "$shard"; fi
  done
}

# launch N NAME COMMAND...: run N jobs and wait. A signal or a failure ends the recipe.
# If $may_refuse is set, a job that refuses its data, and was not killed, only makes this return 1.
launch() {
  local range=JOB=1:$1 log=$exp/log/$2.JOB.log runner ours=true status=0
  shift 2
  read -ra runner <<<"$cmd"
  case ${runner[0]} in
    run.py | slurm.py) runner=("$python" "$recipes/utils/${runner[0]}" "${runner[@]:1}") ;;
    *) ours=false ;;
  esac
  if [[ $job_mem ]]; then runner+=(--mem "$job_mem"); fi
  if $ours; then
    if [[ $threads ]]; then runner+=(--num-threads "$threads"); fi
  else
    # Other runners do not tell a job its share of the cores.
    runner+=(--num-threads "${threads:-1}")
    set -- env "OMP_NUM_THREADS=${threads:-1}" "$(command -v "$1")" "${@:2}"
    # shellcheck disable=SC2046 # each quoted word is one field, with no space in it
    if [[ ${runner[0]} == *.pl ]]; then set -- $(shell_words "$@"); fi
  fi

  # In the background, so that a signal sent to this shell alone still reaches the jobs.
  if $ours; then
    trap 'kill "$!" 2>/dev/null; wait "$!" || true; exit 130' INT TERM HUP
  else # Kaldi's run.pl does not pass a signal on, so it gets a process group of its own, and all of that is stopped.
    trap 'stop_group "$!"; exit 130' INT TERM HUP
    set -m
  fi
  (trap - INT && exec "${runner[@]}" "$range" "$log" "$@" </dev/null) &
  set +m
  wait "$!" || status=$?
  trap - INT TERM HUP
  if ((status)); then
    $ours || "$python" "$recipes/utils/jobs.py" "$range" "$log" || true
    if [[ $may_refuse ]] && grep -Eqs '^# .*(\(code 1\)|status 1$)' "${log//JOB/1}"; then return 1; fi
    exit "$status"
  fi
}

stop_group() {
  kill -- "-$1" 2>/dev/null || true
  wait "$1" || true
  for _ in {1..50}; do kill -0 -- "-$1" 2>/dev/null && sleep 0.1; done || true
}

# Kaldi's runners hand each word without a space to bash as it is. So spell every odd byte as an escape.
shell_words() {
  local word LC_ALL=C
  for word; do
    if [[ $word =~ ^[-A-Za-z0-9_./=:,+]+$ ]]; then
      printf '%s\n' "$word"
    else
      printf "\$'%s'\n" "$(printf %s "$word" | od -An -v -tx1 | tr -d '\n' | sed 's/  */\\x/g; s/\\x$//; s/\\x4a\\x4f\\x42/JOB/g')"
    fi
  done
}
