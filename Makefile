# Each target first installs what it lacks, through deploy/setup.sh.

# Tools that the system does not provide are linked into .tools/bin.
TOOLS := $(CURDIR)/.tools/bin
export PATH := $(TOOLS):$(PATH)

# A cache shared between clones reports findings under another clone's paths.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/golangci-lint-cache

# The build tags of tests that are too slow for CI. Lint still covers them.
SLOW := chaos,chromedpsuite,dist,release,realtools

# The older chromedp needs its own versions of cdproto, and so its own module.
LEGACY := e2e/clients/chromedp-legacy

.PHONY: build run test test-unit test-e2e test-chromedp test-tools test-release test-valkey record-names record-release chaos sweep lint dist check-deploy

build:
	go build -o bin/ ./cmd/...

# Further flags: make run ARGS='--max-sessions 5'
run: build
	@deploy/setup.sh run
	bin/browserpool serve --allow-host-files $(ARGS)

# -vet=off: make lint runs all of go vet.
test: test-unit test-e2e

test-unit:
	@deploy/setup.sh test
	go test -vet=off -race $$(go list ./... | grep -v /e2e)

# -count=1: Go's test cache cannot see the sources of the binary under test.
# -p 1: each package starts enough Chromes to fill a small machine. -timeout is for each package.
# -parallel: most of these tests wait, so more of them fit than there are cores.
test-e2e:
	@deploy/setup.sh test
	go test -vet=off -count=1 -p 1 -parallel 4 -timeout 12m ./e2e/... $(ARGS)

# chromedp's own tests, on a bare Chrome and through the proxy. Too slow for CI.
test-chromedp:
	@deploy/setup.sh test
	go test -count=1 -timeout 20m -tags chromedpsuite -run '^TestChromedpSuite$$' -v ./e2e

# Real tools through the stand-in and the tunnel. Their packages are too large for CI.
test-tools:
	@deploy/setup.sh test
	@deploy/setup.sh tools
	cd e2e/tools && npm ci --ignore-scripts --no-audit --no-fund
	go test -count=1 -parallel 2 -tags realtools ./e2e/tools $(ARGS)

# The last release, built from git's history, in one fleet with today's code.
test-release:
	@deploy/setup.sh test
	go test -count=1 -p 1 -tags release -run LastRelease ./e2e/compat ./e2e/capacity ./e2e/standin ./e2e/webdriver ./e2e/browserbase ./e2e/live $(ARGS)

# The tests of all that is kept in Redis, with Valkey in its place: as one server, under Sentinel and as a Cluster.
test-valkey: export TEST_REDIS_SERVER := valkey-server
test-valkey:
	@deploy/setup.sh test
	@deploy/setup.sh valkey
	go test -vet=off -count=1 -p 1 -parallel 4 ./limiter ./internal/store ./proxy/internal/record/archive ./proxy/internal/jar ./internal/profile ./cmd/internal/certificate ./e2e/redis $(ARGS)

# Adds today's new flags, routes, fields, codes and metrics to the list of those that must stay.
record-names:
	@deploy/setup.sh test
	go test -count=1 -run NamesOnlyGrow ./e2e/compat -update

# Records the API and the fleet's messages of harness.LastRelease. It overwrites no record.
record-release:
	@deploy/setup.sh test
	go test -count=1 -tags release -run RecordOfTheLastRelease ./e2e/compat -record -update

# A fleet under random faults, as e2e/README.md describes: make chaos SEED=7 SESSIONS=500
# -timeout 0: the run sets its own deadline by its size, and Go's would leave the nodes running.
SEED ?= 1
SESSIONS ?= 5000
chaos:
	@deploy/setup.sh test
	go test -count=1 -timeout 0 -tags chaos -v ./e2e/chaos -seed $(SEED) -sessions $(SESSIONS)

# Commands with bad values to pages in awkward states, as e2e/README.md describes: make sweep SEED=7 COMMANDS=5000
# COMMANDS is for each of the two Chromes.
COMMANDS ?= 100000
sweep:
	@deploy/setup.sh test
	go test -C e2e/guards -count=1 -timeout 0 -run NoCommandInAnyState -sweep-seed $(SEED) -sweep-commands $(COMMANDS) $(ARGS)

lint:
	@deploy/setup.sh lint
	@unformatted=$$(find . \( -name node_modules -o -name .tools -o -name bin -o -name .git \) -prune -o -name '*.go' -exec gofmt -l {} +) && \
		if [ -n "$$unformatted" ]; then echo "run gofmt -w on:" $$unformatted >&2; exit 1; fi
	go vet -tags $(SLOW) ./...
	"$(TOOLS)/golangci-lint" run --build-tags $(SLOW) ./...
	cd $(LEGACY) && go vet ./... && "$(TOOLS)/golangci-lint" run ./...
	cd e2e/clients && npm run --silent lint

# Release archives, in dist/: make dist TARGETS=linux/arm64
TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
dist:
	deploy/dist.sh dist $(TARGETS)

# What CI leaves out of deploy/: the files' own tools, and this system's archive unpacked and run. Needs systemd.
check-deploy:
	@deploy/setup.sh deploy
	@deploy/setup.sh test
	deploy/check.sh
	go test -count=1 -timeout 20m -tags dist -run Archive ./e2e/deploy

include bench.mk
