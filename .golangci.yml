version: "2"

run:
  timeout: 30m # in CI it has only the processor time that the tests leave

linters:
  default: standard # errcheck, ineffassign, staticcheck, unused
  disable:
    - govet # make lint runs go vet itself
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - forbidigo
    - misspell
    - nilnesserr
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    forbidigo:
      forbid:
        - pattern: ^os\.Rename$
          msg: to write a file and then put it in place, use internal/whole
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling # Close, Flush, Remove and printing
    rules:
      - linters: [forbidigo]
        path: ^(internal/whole|internal/profile|e2e)/|_test\.go$ # profile and e2e move whole folders
      - linters: [staticcheck]
        text: "SA1019: .* only browserpool's own packages have a use for it"

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
