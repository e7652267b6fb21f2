# shellcheck shell=bash disable=SC2154

# prepare_speechocean DATA: write the protocol there, from $corpus or else from a download.
prepare_speechocean() {
  if [[ ! $corpus ]]; then
    "$python" "$recipes/utils/download.py" https://www.openslr.org/resources/101/speechocean762.tar.gz \
      "$exp/download" --corpus
  fi
  "$python" "$recipes/speechocean/prepare.py" "${corpus:-$exp/download/speechocean762}" "$1"
}
