# shellcheck shell=bash

option corpus DIR "" "the unpacked speechocean762 (default: download its 521 MB from OpenSLR into EXP)"

# prepare_speechocean DATA [adults]: write the protocol, or only its adults, from $corpus or else from a download.
prepare_speechocean() {
  if [[ ! $corpus ]]; then
    "$python" "$recipes/utils/download.py" https://www.openslr.org/resources/101/speechocean762.tar.gz \
      "$exp/download" --corpus
  fi
  "$python" "$recipes/speechocean/prepare.py" "${corpus:-$exp/download/speechocean762}" "$@"
}
