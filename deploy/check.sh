#!/bin/sh
# Has Docker Compose, kustomize and systemd read their files. It starts nothing.
set -eu
cd "$(dirname "$0")"

compose() { docker-compose --env-file /dev/null -f compose/compose.yaml config --quiet; }
(export BROWSERPOOL_TOKEN=token REDIS_PASSWORD=password && compose)
if (export BROWSERPOOL_TOKEN='' REDIS_PASSWORD=password && compose 2>/dev/null); then
	echo "compose.yaml does not insist on an access token" >&2
	exit 1
fi

kustomize build kubernetes/base >/dev/null
kustomize build kubernetes/autoscaling >/dev/null

# systemd wants the program to exist, and only warns of a line that it cannot read.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
sed 's|/usr/local/bin/browserpool|/bin/true|' systemd/browserpool.service >"$work/browserpool.service"
systemd-analyze verify --recursive-errors=no "$work/browserpool.service"
