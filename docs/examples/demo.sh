#!/bin/sh
# Builds plugship, then signs, pushes, pulls and locates the example plugin.
# A folder stands in for the registry, and all of it is deleted at the end.
set -eu
examples=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
go build -C "$examples/../.." -o "$work/plugship" ./cmd/plugship

cp -R "$examples/reviewer" "$work"
cd "$work"
export PATH="$work:$PATH" PLUGSHIP_CACHE="$work/cache" COSIGN_PASSWORD=demo
set -x
plugship keygen
plugship push ./reviewer oci:store//reviewer --key cosign.key
plugship pull oci:store//reviewer --key cosign.pub
plugship locate reviewer
