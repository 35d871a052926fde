#!/usr/bin/env bash
# The step of action.yml that publishes. Its inputs come only through the environment.
set -euo pipefail

flags=(--source "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" --revision "$GITHUB_SHA")
if [ "$INPUT_ALL" = true ]; then flags+=(--all); fi
if [ -n "$INPUT_TAGS" ]; then flags+=(--tag "${INPUT_TAGS// /}"); fi
if [ "$INPUT_KEYLESS" = true ]; then flags+=(--keyless); fi
if [ -n "$INPUT_KEY" ]; then flags+=(--key env://INPUT_KEY); fi
# A secret that is missing arrives as an empty input, and must not make an unsigned release.
if [ "$INPUT_KEYLESS" != true ] && [ -z "$INPUT_KEY" ]; then
  echo "::error::set keyless to true, or give a key"
  exit 2
fi

repository=${INPUT_REFERENCE#oci://}
references=$(PLUGSHIP_REGISTRY=${repository%%/*} plugship push "${flags[@]}" -- "$INPUT_PATH" "$INPUT_REFERENCE")
{
  printf 'reference<<END\n%s\nEND\n' "$references"
  printf 'digest<<END\n%s\nEND\n' "$(grep -o 'sha256:[0-9a-f]*$' <<<"$references")"
} >>"$GITHUB_OUTPUT"
