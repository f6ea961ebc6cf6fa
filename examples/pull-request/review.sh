#!/usr/bin/env bash
# Checks a fleet's files, and prints as Markdown what they change since the branch left BASE. It needs no hub.
# The exit status is 0 whether or not anything changes, and 1 if the files have an error or a warning.
set -euo pipefail
if (($# != 2)); then
  echo "usage: review.sh BASE FOLDER, as in: review.sh origin/main fleet" >&2
  exit 2
fi
base=$1 folder=$2

# The rendered objects hold Secrets' values, so they stay out of the log.
if ! atoll render --strict -R -f "$folder" >/dev/null; then
  echo "### The files do not render cleanly"
  echo "The job's log has the errors and warnings."
  exit 1
fi

if ! fork=$(git merge-base "$base" HEAD); then
  echo "error: $base and HEAD have no commit in common here; fetch the whole history" >&2
  exit 2
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# An index of its own leaves the repository as it is.
top=$(git rev-parse --show-toplevel)
GIT_INDEX_FILE=$work/index git -C "$top" read-tree "$fork"
GIT_INDEX_FILE=$work/index git -C "$top" checkout-index --all --prefix="$work/base/"
earlier=$work/base/$(git -C "$folder" rev-parse --show-prefix)

status=0
atoll diff -R --from "$earlier" -f "$folder" -o markdown || status=$?
((status > 1)) || exit 0 # 1 means that there are differences

# A change that adds the folder, or mends it, must not fail for what came before.
if atoll render -R -f "$earlier" >/dev/null 2>&1; then
  exit 1
fi
echo "### The files render cleanly"
echo "There is nothing to compare them with: before this change they were missing, or did not render."
