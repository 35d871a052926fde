version: "2"
run:
  build-tags: [outside]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, forbidigo, gocritic, misspell, modernize, nilerr, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    errcheck:
      exclude-functions: ["(*text/tabwriter.Writer).Flush"]
    gocritic:
      disabled-checks: [ifElseChain, argOrder, appendAssign]
    forbidigo:
      forbid:
        - pattern: ^(fmt\.Print.*|print|println|os\.(Exit|Stdout|Stderr)|log\.(Fatal|Print|Panic).*)$
          msg: only the command prints or exits
    depguard:
      rules:
        internal:
          files: ["**/internal/**", "!$test", "!**/internal/test*/**"]
          deny:
            - pkg: github.com/plugship/plugship
          allow: [github.com/plugship/plugship/internal]
          list-mode: lax
        plugin:
          files: ["**/plugin/*.go", "!$test"]
          deny: &light
            - pkg: github.com/plugship/plugship
            - pkg: oras.land
            - pkg: github.com/sigstore
          allow: [github.com/plugship/plugship/internal]
          list-mode: lax
        plan:
          files: ["**/plan/*.go", "!$test"]
          deny: *light
          allow: [github.com/plugship/plugship/internal, github.com/plugship/plugship/plugin]
          list-mode: lax
        artifact-and-its-users:
          files: ["**/artifact/**", "**/cache/**", "**/verify/**", "**/project/**", "!$test"]
          deny:
            - pkg: github.com/plugship/plugship
          allow:
            - github.com/plugship/plugship/internal
            - github.com/plugship/plugship/plugin
            - github.com/plugship/plugship/plan
            - github.com/plugship/plugship/artifact$
            - github.com/plugship/plugship/project
          list-mode: lax
        binary:
          files: ["!$test", "!**/internal/testregistry/**"]
          deny:
            - pkg: github.com/olareg
              desc: it hashes a password at start-up
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: ^cmd/|^e2e/|_test\.go$
        linters: [forbidigo]
      - path: ^internal/fault/
        text: error-naming|ST1012 # fault.NotFound reads better than fault.ErrNotFound
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/plugship/plugship]
