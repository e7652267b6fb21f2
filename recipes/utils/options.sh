# shellcheck shell=bash disable=SC2034,SC2154
# A recipe's opening comment is its help, and the options that it lists are those that it accepts.
# shellcheck source=recipes/utils/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

usage() {
  sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
  # A recipe that ends in the challenge takes that one's options too.
  if grep -q '^run_challenge' "$0"; then
    echo
    sed -n '/^# Options/,/^#$/s/^# \{0,1\}//p' "$challenge"
  fi
}

kind_of() {
  usage | awk -v name="$1" '$1 == name && /^  --/ { print $2 }'
}

# parse_options WORD...: --some-name VALUE, or --some-name=VALUE, sets $some_name. Other words go to $arguments.
parse_options() {
  local name value
  arguments=() passed_on=()
  while (($#)); do
    case $1 in
      -h | --help) usage && exit 0 ;;
      --*=*) name=${1%%=*} value=${1#*=} ;;
      --*)
        name=$1 value=true
        if [[ $(kind_of "$name") != BOOL || $2 =~ ^(true|false)$ ]]; then
          (($# > 1)) || die "$1 needs a value. --help lists the options."
          value=$2
          shift
        fi
        ;;
      *) arguments+=("$1") && shift && continue ;;
    esac
    shift
    case $(kind_of "$name") in
      "") die "there is no option $name. --help lists them." ;;
      N) [[ $value =~ ^[1-9][0-9]{0,4}$ ]] || die "$name is '$value'. Give a whole number from 1." ;;
      STAGE) [[ $value =~ ^(0|[1-9][0-9]?)$ ]] || die "$name is '$value'. Give a stage's number; --help lists them." ;;
      BOOL) [[ $value =~ ^(true|false)$ ]] || die "$name is '$value'. Give true or false." ;;
    esac
    if grep -q "^#   $name " "$challenge"; then passed_on+=("$name" "$value"); fi
    name=${name#--}
    printf -v "${name//-/_}" %s "$value"
  done
}

# output_folder DEFAULT: sets $exp, for a recipe whose one argument that is.
output_folder() {
  ((${#arguments[@]} < 2)) || die "expected one output folder, but got: ${arguments[*]}. See --help."
  exp=${arguments[0]:-$1}
}

# run_challenge [OPTION...] DATA: the experiment on the four sets and the trials in DATA. The user's options win.
run_challenge() {
  local data=${*: -1}
  "$BASH" "$challenge" "${@:1:$#-1}" "${passed_on[@]}" "$data"/{ood,ind,enroll,test,trials} "$exp"
}

challenge=$recipes/challenge/run.sh
