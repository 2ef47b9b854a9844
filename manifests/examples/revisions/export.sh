#!/bin/sh
# export.sh REVISION FOLDER: copies this folder out of a revision. Unlike a checkout or a
# worktree, `git archive` leaves your files and .git alone.
set -eu
rm -rf "$2"
mkdir -p "$2"
git archive --output "$2.tar" "$1"
tar -xf "$2.tar" -C "$2"
