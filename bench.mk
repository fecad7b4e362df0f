.PHONY: bench

# About five minutes, on a quiet machine. make bench ARGS=-help lists the flags.
bench: build
	@deploy/setup.sh test
	go build -o bin/bench ./e2e/bench
	bin/bench $(ARGS)
