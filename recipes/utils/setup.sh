# shellcheck shell=bash
# Where the recipes are, how they fail, and how a bare checkout installs itself.

recipes=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
root=${recipes%/*}

die() {
  printf 'Error: %s\n' "$*" >&2
  exit 1
}

# use_venv [EXTRA]: work in the checkout's .venv, which is made, or brought up to date, first.
use_venv() {
  local venv=$root/.venv candidate
  local marker=$venv/.installed${1:+-$1}
  [[ -f $root/pyproject.toml ]] || die "spkrec is not on PATH. Activate the environment that has it."
  if [[ ! -x $venv/bin/pip ]]; then
    for candidate in python3 python3.{14,13,12,11} python ""; do
      [[ $candidate ]] || die "spkrec needs Python 3.11 or later, and PATH has none. Install it."
      "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
    done
    "$candidate" -m venv "$venv" || die "cannot make $venv. On Debian or Ubuntu, install python3-venv."
  fi
  if [[ ! $marker -nt $root/pyproject.toml ]]; then
    echo "Installing spkrec and its libraries into $venv (once)" >&2
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --editable "$root${1:+[$1]}" ||
      die "pip could not install spkrec. Correct what it reports above, and run this again."
    touch "$marker"
  fi
  PATH=$venv/bin:$PATH
}
