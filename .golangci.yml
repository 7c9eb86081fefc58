version: "2"
run:
  timeout: 20m
linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
  settings:
    depguard:
      rules:
        versions:
          deny:
            - pkg: sigs.k8s.io/structured-merge-diff
              desc: its major version differs between releases of k8s.io, so an import breaks the build on some
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: strict
    # Deprecated names that operators still use, so we support and test them. They are
    # listed here because staticcheck can miss one when its cache is warm, and a nolint
    # directive would then fail as unused.
    rules:
      - linters: [staticcheck]
        text: 'SA1019: (\w+\.Requeue|\w+\.GetEventRecorderFor|"sigs.k8s.io/cluster-api/api/core/v1beta1") is deprecated'
        path-except: examples/
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
