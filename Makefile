# Each target first installs what it lacks, through deploy/setup.sh.

# Tools that the system does not provide are linked into .tools/bin.
TOOLS := $(CURDIR)/.tools/bin
export PATH := $(TOOLS):$(PATH)

# The older chromedp needs its own versions of cdproto, and so its own module.
LEGACY := e2e/clients/chromedp-legacy

.PHONY: build run test test-unit test-e2e test-chromedp lint

build:
	go build -o bin/ ./cmd/...

# Further flags: make run ARGS='--max-sessions 5'
run: build
	@deploy/setup.sh run
	bin/browserpool serve --allow-host-files $(ARGS)

test: test-unit test-e2e

test-unit:
	@deploy/setup.sh test
	go test -race $$(go list ./... | grep -v /e2e)

# -count=1: Go's test cache cannot see the sources of the binary under test.
# -parallel: most of these tests wait, so more of them fit than there are cores.
test-e2e:
	@deploy/setup.sh test
	go test -count=1 -parallel 4 ./e2e/... $(ARGS)

# chromedp's own tests, on a bare Chrome and through the proxy. Too slow for CI.
test-chromedp:
	@deploy/setup.sh test
	go test -count=1 -timeout 20m -tags chromedpsuite -run '^TestChromedpSuite$$' -v ./e2e

lint:
	@deploy/setup.sh lint
	@unformatted=$$(find . \( -name node_modules -o -name .tools -o -name .git \) -prune -o -name '*.go' -exec gofmt -l {} +) && \
		if [ -n "$$unformatted" ]; then echo "run gofmt -w on:" $$unformatted >&2; exit 1; fi
	go vet -tags chromedpsuite ./...
	"$(TOOLS)/golangci-lint" run --build-tags chromedpsuite ./...
	cd $(LEGACY) && go vet ./... && "$(TOOLS)/golangci-lint" run ./...
	cd e2e/clients && npm run --silent lint
