#!/bin/sh
# Builds a release archive for each target, and their checksums.
#
#   deploy/dist.sh FOLDER linux/amd64 darwin/arm64 ...
#
# The version is the one that Go stamps into the binary: the commit's tag, else its time and hash.
set -eu

[ $# -ge 2 ] || { echo "usage: $0 FOLDER OS/ARCH..." >&2; exit 2; }
mkdir -p "$1"
out=$(cd "$1" && pwd)
shift
cd "$(dirname "$0")/.."
[ -e .git ] || { echo "dist: the version comes from git; run this in a clone" >&2; exit 1; }

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export CGO_ENABLED=0

# copy_licences FOLDER gathers the licences of Go and of every module in the programs.
copy_licences() {
	go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/browserpool ./cmd/browserpool-chrome >"$work/modules"
	echo "go $(go env GOROOT)" >>"$work/modules"
	sort -u "$work/modules" | while read -r module folder; do
		mkdir -p "$1/$module"
		find "$folder/" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) \
			-exec install -m 644 {} "$1/$module" \;
	done
}

mkdir "$work/archives"
for target; do
	export GOOS="${target%/*}" GOARCH="${target#*/}"
	go build -trimpath -buildvcs=true -ldflags='-s -w' -o "$work/" ./cmd/browserpool ./cmd/browserpool-chrome
	exe=$(go env GOEXE)
	version=$(go version -m "$work/browserpool$exe" | awk '$1 == "mod" { print $3 }')
	name=browserpool_${version#v}_${GOOS}_$GOARCH

	mkdir -p "$work/$name/deploy"
	mv "$work/browserpool$exe" "$work/browserpool-chrome$exe" "$work/$name"
	cp -R LICENSE README.md docs "$work/$name"
	cp -R deploy/monitoring deploy/systemd "$work/$name/deploy"
	copy_licences "$work/$name/licenses"
	COPYFILE_DISABLE=1 tar -czf "$work/archives/$name.tar.gz" -C "$work" "$name"
	echo "$out/$name.tar.gz"
done

cd "$work/archives"
shasum -a 256 -- *.tar.gz >SHA256SUMS
mv -- * "$out"
