#!/bin/sh
# Installs what is missing, and nothing else, on Debian, Ubuntu or macOS.
#
#   deploy/setup.sh run    a Chrome and its chromedriver
#   deploy/setup.sh driver that chromedriver alone, as after an upgrade of Chrome
#   deploy/setup.sh test   both kinds of Chrome, chromedriver, Python's Selenium, Redis, HAProxy, promtool, ffmpeg, a C compiler, Node and the npm clients
#   deploy/setup.sh lint   golangci-lint, Node and the npm linters
#   deploy/setup.sh deploy Docker Compose and kustomize, for make check-deploy
#   deploy/setup.sh tools  a Node that is new enough for Stagehand, for make test-tools
#   deploy/setup.sh bench  the real applications from npm, for make bench
#   deploy/setup.sh valkey Valkey, for make test-valkey
#
# System packages come from apt or Homebrew. The rest goes into .tools/ in the checkout,
# but for a chromedriver that a node has to find, which goes into /usr/local/bin.
set -eu

GOLANGCI_LINT_VERSION=2.12.2
NODE_VERSION=22.12.0 # installed when there is no Node of at least NODE_MINIMUM
NODE_MINIMUM=20

cd "$(dirname "$0")/.."
tools=$PWD/.tools
PATH=$tools/bin:$PATH:/usr/sbin

say() { echo "setup: $*" >&2; }
fail() { say "$*"; exit 1; }
have() { command -v "$1" >/dev/null 2>&1; }
by_hand() { fail "cannot install $1 on this system; install it, put it on PATH and run this again"; }

link_tool() {
	mkdir -p "$tools/bin"
	ln -sf "$1" "$tools/bin/"
}

detect_system() {
	if [ "$(uname -s)" = Darwin ]; then
		echo macos
	elif [ -r /etc/os-release ]; then
		# Ubuntu is tried first because it also says that it is like Debian.
		case $(. /etc/os-release && echo "${ID:-} ${ID_LIKE:-}") in
		*ubuntu*) echo ubuntu ;;
		*debian*) echo debian ;;
		esac
	fi
}
system=$(detect_system)

as_root() {
	if [ "$(id -u)" = 0 ]; then
		"$@"
	elif have sudo; then
		sudo "$@"
	else
		fail "there is no sudo here; run this as root: $*"
	fi
}

apt_updated=
apt_update() {
	[ -n "$apt_updated" ] || as_root apt-get -qq update
	apt_updated=yes
}

apt_install() {
	say "installing $*"
	apt_update
	as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120 install --no-install-recommends "$@"
}

brew_install() {
	have brew || fail "Homebrew is needed to run: brew install $*; get it from https://brew.sh"
	brew install "$@"
}

download() {
	have curl || apt_install curl ca-certificates
	say "downloading $1"
	mkdir -p "$tools"
	curl -fsSL -o "$2" "$1"
}

have_headless_shell() { have chromium-headless-shell || have chrome-headless-shell; }

# A snap cannot reach the default data folder, which is hidden. Its command is a link to snap, or a script that runs one.
have_unconfined() {
	path=$(command -v "$1") || return
	case $path:$(readlink -f "$path") in
	*/snap/bin/* | */snap) return 1 ;;
	esac
	[ "$(head -c 2 "$path")" != '#!' ] || ! grep -Eq '^[^#]*(/snap/bin/[a-z]|snap run )' "$path"
}

have_full_chrome() {
	have_unconfined chromium || have google-chrome || have google-chrome-stable ||
		[ -d "/Applications/Google Chrome.app" ] || [ -d /Applications/Chromium.app ]
}

need_full_chrome() {
	have_full_chrome && return
	case $system in
	debian) apt_install chromium ;;
	macos) brew_install --cask google-chrome ;;
	ubuntu)
		# Ubuntu's own Chromium is a snap.
		[ "$(uname -m)" = x86_64 ] || by_hand "a Chromium that is not a snap (the snap cannot reach browserpool's data folder)"
		download https://dl.google.com/linux/direct/google-chrome-stable_current_amd64.deb "$tools/chrome.deb"
		apt_install "$tools/chrome.deb"
		rm "$tools/chrome.deb"
		;;
	*) by_hand "Chromium or Google Chrome" ;;
	esac
}

# Only Debian packages the headless shell. Elsewhere it comes from Chrome for Testing,
# through Puppeteer's installer, so need_npm_packages must have run.
need_headless_shell() {
	have_headless_shell && return
	case $system in
	debian) apt_install chromium-headless-shell ;;
	ubuntu | macos)
		say "downloading chrome-headless-shell"
		shell=$(e2e/clients/node_modules/.bin/browsers install chrome-headless-shell@stable --path "$tools" --format '{{path}}')
		# A wrapper, not a link: the shell looks for its resources beside the path it was started by.
		# Ubuntu allows the sandbox only through the helper that Google Chrome installs.
		mkdir -p "$tools/bin"
		printf '#!/bin/sh\nCHROME_DEVEL_SANDBOX=/opt/google/chrome/chrome-sandbox exec "$(dirname "$0")/../%s" "$@"\n' \
			"${shell#"$tools"/}" >"$tools/bin/chrome-headless-shell"
		chmod +x "$tools/bin/chrome-headless-shell"
		;;
	*) by_hand chrome-headless-shell ;;
	esac
}

need_any_chrome() {
	if have_headless_shell || have_full_chrome; then
		return
	elif [ "$system" = debian ]; then
		need_headless_shell
	else
		need_full_chrome
	fi
}

# major_version PROGRAM prints nothing if the program names no version.
major_version() {
	for word in $("$1" --version 2>/dev/null); do
		case $word in [0-9]*.*.*) echo "${word%%.*}" && return ;; esac
	done
}

# The Chrome that a node takes by default.
first_chrome() {
	for name in chromium-headless-shell chrome-headless-shell google-chrome-stable google-chrome chromium \
		"/Applications/Google Chrome.app/Contents/MacOS/Google Chrome" /Applications/Chromium.app/Contents/MacOS/Chromium; do
		have_unconfined "$name" && command -v "$name" && return
	done
}

# need_chromedriver INSTALLER gets one that suits first_chrome. Unless that is Debian's, it comes from
# Chrome for Testing, and INSTALLER is called with the file: Ubuntu's is a snap, and Homebrew's may be of another version.
need_chromedriver() {
	chrome=$(first_chrome) || chrome=
	major=$(major_version "$chrome")
	if have_unconfined chromedriver; then
		own=$(major_version chromedriver)
		[ "$major" != "$own" ] && [ "$major" != $((${own:-0} + 1)) ] || return 0
	fi
	case $system-$(uname -m)-$major-$chrome in
	debian-*-/usr/bin/chromium* | debian-*-/bin/chromium*)
		apt_install chromium-driver
		return
		;;
	debian-x86_64-[0-9]* | ubuntu-x86_64-[0-9]*) platform=linux64 ;;
	macos-arm64-[0-9]*) platform=mac-arm64 ;;
	macos-x86_64-[0-9]*) platform=mac-x64 ;;
	*) by_hand "the chromedriver for this Chrome" ;;
	esac
	need_program unzip unzip unzip
	download "https://googlechromelabs.github.io/chrome-for-testing/LATEST_RELEASE_$major" "$tools/chromedriver.version"
	download "https://storage.googleapis.com/chrome-for-testing-public/$(cat "$tools/chromedriver.version")/$platform/chromedriver-$platform.zip" "$tools/chromedriver.zip"
	unzip -qo "$tools/chromedriver.zip" -d "$tools"
	rm "$tools/chromedriver.zip" "$tools/chromedriver.version"
	"$1" "$tools/chromedriver-$platform/chromedriver"
}

install_for_all() {
	as_root mkdir -p /usr/local/bin
	as_root install -m 755 "$1" /usr/local/bin/
}

need_python_selenium() {
	for python in python3 /usr/bin/python3; do
		if "$python" -c 'import selenium' 2>/dev/null; then return; fi
	done
	case $system in
	debian | ubuntu) apt_install python3-selenium ;;
	macos)
		need_program python3 python3 python
		python3 -m venv "$tools/python"
		"$tools/python/bin/pip" install -q selenium
		# A wrapper, not a link: Python finds its environment by the path it was started by.
		mkdir -p "$tools/bin"
		printf '#!/bin/sh\nexec "$(dirname "$0")/../python/bin/python3" "$@"\n' >"$tools/bin/python3"
		chmod +x "$tools/bin/python3"
		;;
	*) by_hand "Python's Selenium" ;;
	esac
}

# need_program PROGRAM APT_PACKAGE BREW_FORMULA
need_program() {
	have "$1" && return
	case $system in
	debian | ubuntu) apt_install "$2" ;;
	macos) brew_install "$3" ;;
	*) by_hand "$1" ;;
	esac
}

# need_server PROGRAM BREW_FORMULA, where the apt package and its service are named for the program.
# Tests start their own servers, so the service that comes with a new package is turned off.
need_server() {
	have "$1" && return
	need_program "$1" "$1" "$2"
	if [ -d /run/systemd/system ]; then
		as_root systemctl --quiet disable --now "$1"
	elif [ -x "/etc/init.d/$1" ]; then
		as_root "/etc/init.d/$1" stop >/dev/null
		as_root update-rc.d "$1" disable
	fi
}

# Debian 12 and Ubuntu 24.04 have promtool only in the Prometheus server's package, so that is unpacked and not installed.
need_promtool() {
	have promtool && return
	case $system in
	debian | ubuntu)
		say "unpacking promtool"
		apt_update
		package=prometheus
		if apt-cache show promtool 2>/dev/null | grep -q '^Package:'; then package=promtool; fi
		unpacked=$(mktemp -d)
		(cd "$unpacked" && apt-get -qq download $package)
		mkdir -p "$tools/bin"
		dpkg-deb --fsys-tarfile "$unpacked"/*.deb | tar -x -C "$tools/bin" --strip-components=3 ./usr/bin/promtool
		rm -r "$unpacked"
		;;
	macos) brew_install prometheus ;;
	*) by_hand promtool ;;
	esac
}

# need_conda_program PROGRAM [BREW_FORMULA], for one that Debian 12 lacks or has in too old a version.
need_conda_program() {
	have "$1" && return
	if [ "$system" = macos ]; then
		brew_install "${2:-$1}"
	elif have micromamba; then
		say "installing $1"
		micromamba create -q -y -p "$tools/$1" -c conda-forge "$1"
		link_tool "$tools/$1/bin/$1"
	else
		by_hand "$1"
	fi
}

need_node() {
	if have node && have npm && [ "$(node -p 'parseInt(process.versions.node)')" -ge $NODE_MINIMUM ]; then
		return
	fi
	# Debian 12 and Ubuntu 24.04 package a Node that is too old for the clients.
	case $system-$(uname -m) in
	macos-arm64) platform=darwin-arm64 ;;
	macos-x86_64) platform=darwin-x64 ;;
	debian-x86_64 | ubuntu-x86_64) platform=linux-x64 ;;
	debian-aarch64 | ubuntu-aarch64) platform=linux-arm64 ;;
	*) by_hand "Node $NODE_MINIMUM or later, with npm" ;;
	esac
	release=node-v$NODE_VERSION-$platform
	download "https://nodejs.org/dist/v$NODE_VERSION/$release.tar.gz" "$tools/node.tar.gz"
	tar -xzf "$tools/node.tar.gz" -C "$tools"
	rm "$tools/node.tar.gz"
	link_tool "$tools/$release/bin/node"
	link_tool "$tools/$release/bin/npm"
	hash -r
}

# Stagehand needs 22.18. That Node stays off PATH, so that the other tests still run on the usual one.
need_stagehands_node() {
	node=$tools/nodejs/bin/node
	new_enough='const [major, minor] = process.versions.node.split(".").map(Number); process.exit(major * 100 + minor >= 2218 ? 0 : 1)'
	if "$node" -e "$new_enough" 2>/dev/null; then return; fi
	rm -rf "$tools/nodejs"
	if node -e "$new_enough" 2>/dev/null; then
		mkdir -p "$tools/nodejs/bin"
		ln -s "$(command -v node)" "$node"
	elif have micromamba; then
		say "installing Node for Stagehand"
		micromamba create -q -y -p "$tools/nodejs" -c conda-forge 'nodejs>=22.18'
	else
		by_hand "Node 22.18 or later"
	fi
}

# need_npm_packages FOLDER
need_npm_packages() {
	need_node
	installed=$1/node_modules/.installed-lock.json
	cmp -s "$1/package-lock.json" "$installed" && return
	say "installing the npm packages in $1"
	(cd "$1" && npm ci --include=dev --ignore-scripts --no-audit --no-fund)
	cp "$1/package-lock.json" "$installed"
}

need_golangci_lint() {
	prefix=$tools/golangci-lint-$GOLANGCI_LINT_VERSION
	if [ ! -x "$prefix/bin/golangci-lint" ]; then
		say "installing golangci-lint $GOLANGCI_LINT_VERSION"
		# conda-forge's build saves minutes of compiling.
		if ! { have micromamba && micromamba create -q -y -p "$prefix" -c conda-forge "golangci-lint=$GOLANGCI_LINT_VERSION"; }; then
			GOBIN=$prefix/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$GOLANGCI_LINT_VERSION"
		fi
	fi
	link_tool "$prefix/bin/golangci-lint"
}

case ${1:-} in
run)
	need_any_chrome
	# In a process of its own, where a failure stops only this step.
	deploy/setup.sh driver || say "going on without chromedriver, which only WebDriver needs"
	;;
driver)
	need_chromedriver install_for_all
	;;
test)
	need_program cc build-essential gcc # for the race detector
	need_program ps procps procps
	need_server redis-server redis
	need_server haproxy haproxy
	[ ! -x /usr/sbin/haproxy ] || link_tool /usr/sbin/haproxy # not on an ordinary user's PATH
	need_program ffmpeg ffmpeg ffmpeg
	need_promtool
	need_npm_packages e2e/clients
	need_full_chrome
	need_headless_shell
	need_chromedriver link_tool
	need_python_selenium
	;;
lint)
	need_golangci_lint
	need_npm_packages e2e/clients
	;;
deploy)
	need_conda_program docker-compose
	need_conda_program kustomize
	;;
tools)
	need_stagehands_node
	;;
bench)
	need_npm_packages e2e/bench/apps
	;;
valkey)
	need_conda_program valkey-server valkey
	;;
*)
	fail "say what to set up for: deploy/setup.sh run, driver, test, lint, deploy, tools, bench or valkey"
	;;
esac
