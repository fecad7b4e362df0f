.PHONY: bench

# About twenty minutes, on a quiet machine. make bench ARGS=-help lists the flags.
bench: build
	@deploy/setup.sh test
	@deploy/setup.sh bench
	go build -o bin/bench ./e2e/bench
	bin/bench $(ARGS)
