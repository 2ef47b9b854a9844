#!/bin/sh
# Runs a Python script on the GPU of the server that NETWORK_CONFIG names, as XPURemoting's run.sh does.
#
#   run.sh SCRIPT [ARGUMENT]...
#
# It uses the xrun-remoting beside it, as in the release archive, or the one on PATH, or this checkout's.
if [ $# = 0 ]; then
  echo 'usage: run.sh SCRIPT [ARGUMENT]...' >&2
  exit 2
fi
here=$(dirname "$0")
for program in "$here/xrun-remoting" xrun-remoting "$here"/../../target/release/xrun-remoting "$here"/../../target/debug/xrun-remoting; do
  command -v "$program" >/dev/null && exec "$program" run -- python3 "$@"
done
echo 'error: there is no xrun-remoting; install it with cargo install --locked --path apps/remoting' >&2
exit 127
