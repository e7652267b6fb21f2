# shellcheck shell=bash disable=SC2329
# Pretrained networks beside sherpa-onnx, if that is installed, and the cost of building and asking a system.

system_tool() {
  "$python" "$recipes/benchmark/systems.py" "$@"
}

benchmark_systems() {
  local size
  system_tool inputs "$divide"
  spkrec extract-embeddings --check campplus systems/few systems/plain.h5 2>>log/start # it prepares the fast form
  measure exact.ours spkrec extract-embeddings --no-vad --exact campplus systems/few systems/exact.h5
  measure embeddings.ours spkrec extract-embeddings --no-vad campplus systems/few systems/plain.h5
  measure detection.ours spkrec extract-embeddings campplus systems/few systems/detected.h5
  measure diarization.ours spkrec diarize systems/talk.{wav,rttm}
  if "$python" -c 'import sherpa_onnx' 2>/dev/null; then
    measure embeddings.sherpa system_tool sherpa
    measure diarization.sherpa system_tool sherpa-diarize
  fi
  cp costs/detection.ours costs/threads-embeddings.1
  measure threads-embeddings.2 spkrec extract-embeddings --num-threads 2 campplus systems/few systems/detected.h5
  measure long-embedding.ours spkrec extract-embeddings campplus systems/long.wav systems/long.h5

  for size in small large; do
    measure "build-$size.ours" spkrec build-system --num-threads 2 --utt2spk systems/$size.{utt2spk,npz,h5}
    measure "cluster-$size.ours" spkrec build-system --num-threads 2 systems/$size.{npz,unlabelled.h5}
  done
  spkrec train-plda --shrink 0 systems/{small.npz,small.utt2spk,plda.h5} 2>>log/start
  measure million-model.ours spkrec score systems/{plda.h5,small.npz,small.npz,trials,scores}
  measure million-system.ours spkrec score systems/{small.h5,small.npz,small.npz,trials,scores}

  spkrec build-system --extractor campplus --utt2spk systems/{few/utt2spk,detected.h5,system.h5} &>>log/start
  rm -f systems/gallery.h5
  spkrec enroll systems/system.h5 Anna systems/{five.wav,gallery.h5} >>log/start
  measure verify.ours spkrec verify systems/{system,gallery}.h5 Anna systems/five.wav
  system_tool queries "$divide" >costs/queries.json
}
