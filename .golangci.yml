version: "2"

run:
  timeout: 45m # with a cold cache it analyses etcd and the API server library too
  tests: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - makezero
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    depguard:
      rules:
        pure:
          # These packages decide from plain values, so a preview cannot disagree with a delivery.
          files:
            - "**/internal/{change,condition,content,deliver/plan,diff,doctor/judge,drain,fit,fleet,history,kindname,kinds,load,nest/parcel,patch,payload,phrase,place,pods,preview,release,render,rollout,snapshot,textedit,yamljson}/**"
            - "!$test"
          deny:
            - pkg: sigs.k8s.io/controller-runtime
              desc: a pure package takes values, not clients
            - pkg: k8s.io/client-go/kubernetes$
              desc: a pure package takes values, not clients
            - pkg: k8s.io/client-go/kubernetes/typed
              desc: a pure package takes values, not clients
            - pkg: k8s.io/client-go/discovery
              desc: a pure package takes values, not clients
            - pkg: k8s.io/client-go/dynamic
              desc: a pure package takes values, not clients
            - pkg: k8s.io/client-go/informers
              desc: a pure package takes values, not clients
            - pkg: k8s.io/client-go/metadata
              desc: a pure package takes values, not clients
            - pkg: k8s.io/client-go/rest
              desc: a pure package takes values, not clients
            - pkg: k8s.io/client-go/tools
              desc: a pure package takes values, not clients
            - pkg: net/http
              desc: a pure package does not use the network
        all:
          deny:
            - pkg: k8s.io/kubernetes
              desc: it cannot be imported without replace directives
    errcheck:
      # A command can do nothing about a terminal that it cannot write to.
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    misspell:
      ignore-rules:
        - creater # a field of the API server library
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: blank-imports
        - name: context-as-argument
          arguments:
            - allowTypesBefore: "*testing.T,*testing.B,testing.TB"
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: errorf
        - name: exported
          arguments: [disableStutteringCheck]
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: time-naming
        - name: unreachable-code
        - name: unused-parameter
        - name: var-declaration
        - name: var-naming
  exclusions:
    generated: strict
    rules:
      # A test's helper takes its values as arguments so that each case shows them, even if all cases agree.
      - path: _test\.go
        linters: [unparam]
        text: always receives

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/atoll-fleet/atoll

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
