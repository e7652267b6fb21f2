# shellcheck shell=bash disable=SC2034
# How a recipe declares its options, reads its arguments, and takes its output folder for itself.
# shellcheck source=recipes/utils/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

option_names=() option_kinds=() options_help='' first_passed_on=1000

# option NAME KIND DEFAULT HELP: accept --NAME VALUE, and keep it in $NAME. The kinds N, STAGE and BOOL are checked.
# A METHOD may be repeated, and its values go to $own_methods.
option() {
  local line
  option_names+=("--$1") option_kinds+=("$2")
  printf -v "${1//-/_}" %s "$3"
  printf -v line '  %-22s%s\n' "--$1 $2" "${4//$'\n'/$'\n'                        }"
  options_help+=$line
}

# A recipe's opening comment is the first part of its help.
usage() {
  local line
  while IFS= read -r line && [[ $line == "#"* ]]; do
    [[ $line == "#!"* ]] || printf '%s\n' "${line:2}"
  done <"$0"
  printf '\nOptions:\n%s' "$options_help"
}

# parse_options WORD...: set the options' variables. Other words go to $arguments.
parse_options() {
  local name value index
  arguments=() passed_on=() own_methods=()
  while (($#)); do
    case $1 in
      -h | --help) usage && exit 0 ;;
      --*) name=${1%%=*} ;;
      *) arguments+=("$1") && shift && continue ;;
    esac
    for index in "${!option_names[@]}" ""; do
      [[ $index ]] || die "there is no option $name. --help lists them."
      [[ ${option_names[index]} == "$name" ]] && break
    done
    if [[ $1 == *=* ]]; then
      value=${1#*=}
    elif [[ ${option_kinds[index]} == BOOL && ! $2 =~ ^(true|false)$ ]]; then
      value=true
    else
      (($# > 1)) || die "$1 needs a value. --help lists the options."
      value=$2
      shift
    fi
    shift
    case ${option_kinds[index]} in
      N) [[ $value =~ ^[1-9][0-9]{0,4}$ ]] || die "$name is '$value'. Give a whole number from 1." ;;
      STAGE) [[ $value =~ ^(0|[1-9][0-9]?)$ ]] || die "$name is '$value'. Give a stage's number; --help lists them." ;;
      BOOL) [[ $value =~ ^(true|false)$ ]] || die "$name is '$value'. Give true or false." ;;
      METHOD)
        [[ $value == *:* && -f ${value%:*} ]] || die "$name is '$value'. Give FILE.py:FUNCTION, of a file that exists."
        own_methods+=("$value")
        ;;
    esac
    if ((index >= first_passed_on)); then passed_on+=("$name" "$value"); fi
    name=${name#--}
    printf -v "${name//-/_}" %s "$value"
  done
}

# output_folder DEFAULT: set $exp, for a recipe whose only argument it is.
output_folder() {
  ((${#arguments[@]} < 2)) || die "expected one output folder, but got: ${arguments[*]}. See --help."
  exp=${arguments[0]:-$1}
}

# Two recipes in one $exp would report each other's numbers, so the second is refused.
lock_output_folder() {
  local answer
  if [[ $SPKREC_LOCKED_FOLDER == "$exp" ]]; then return; fi # by the recipe that started this one
  lock_is_new=$([[ -e $exp ]] || echo true)
  read -r answer < <(exec "$python" "$recipes/utils/lock.py" "$exp" $$ 2>&1 </dev/null) || true
  [[ $answer == locked ]] || die "${answer#Error: }"
  export SPKREC_LOCKED_FOLDER=$exp
  trap 'rm -f "$SPKREC_LOCKED_FOLDER/.lock"; [[ ! $lock_is_new ]] || rmdir -p "$exp" 2>/dev/null || true' EXIT
}

# run_challenge [OPTION...] DATA: the experiment on the four sets and the trials in DATA. The user's options win.
run_challenge() {
  local data=${*: -1} status=0
  # In the background, so that a signal sent to this shell alone still reaches the challenge.
  trap 'kill "$!" 2>/dev/null; wait "$!" || true; exit 130' INT TERM HUP
  (trap - INT && exec "$BASH" "$recipes/challenge/run.sh" "${@:1:$#-1}" "${passed_on[@]}" \
    "$data"/{ood,ind,enroll,test,trials} "$exp") &
  wait "$!" || status=$?
  trap - INT TERM HUP
  return "$status"
}
