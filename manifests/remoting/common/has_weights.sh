#!/bin/sh
# has_weights.sh MODEL COUNT: whether a folder, or a model in the hub's cache, has COUNT files of weights.
# Needs are decided before any app is built, so this finds the cache itself. A test holds it to the app's rules.
folder=$1
if [ ! -d "$folder" ]; then
  home=${HF_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/huggingface}
  model=$(awk 'BEGIN {
    rest = ARGV[1]
    sub(/^~/, "$HOME", rest)
    while (match(rest, /[$]([A-Za-z0-9_]+|[{][A-Za-z0-9_]+[}])/)) {
      name = word = substr(rest, RSTART, RLENGTH)
      gsub(/[${}]/, "", name)
      path = path substr(rest, 1, RSTART - 1) (ENVIRON[name] == "" ? word : ENVIRON[name])
      rest = substr(rest, RSTART + RLENGTH)
    }
    sub("/", "--", ARGV[2])
    print path rest "/models--" ARGV[2]
  }' "${HF_HUB_CACHE:-${HUGGINGFACE_HUB_CACHE:-$home/hub}}" "$1")
  commit=$(cat "$model/refs/main") || exit
  folder=$model/snapshots/$commit
fi
[ "$(find -L "$folder" -type f -name '*.safetensors' | wc -l)" -ge "$2" ]
