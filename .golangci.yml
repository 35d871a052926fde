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
      # Each layer may import its own and those below it. docs/architecture.md draws them.
      rules:
        helpers:
          files:
            - "**/internal/{atomicfile,blobs,clientfile,escape,fault,git,jsonfile,lazy,lock,market,must,notice,parallel,pooled,portable,secret,stray,text,tomlfile}/*.go"
            - "!$test"
          deny:
            - &root {pkg: "github.com/plugship/plugship$", desc: it is a higher layer}
            - &local {pkg: github.com/plugship/plugship/internal/local, desc: it is a higher layer}
            - &mirror {pkg: github.com/plugship/plugship/internal/mirror, desc: it is a higher layer}
            - &export {pkg: github.com/plugship/plugship/internal/export, desc: it is a higher layer}
            - &importer {pkg: github.com/plugship/plugship/internal/importer, desc: it is a higher layer}
            - &project {pkg: github.com/plugship/plugship/internal/project, desc: it is a higher layer}
            - &deploy {pkg: github.com/plugship/plugship/internal/deploy, desc: it is a higher layer}
            - &publish {pkg: github.com/plugship/plugship/internal/publish, desc: it is a higher layer}
            - &release {pkg: github.com/plugship/plugship/internal/release, desc: it is a higher layer}
            - &cache {pkg: github.com/plugship/plugship/cache, desc: it is a higher layer}
            - &remote {pkg: github.com/plugship/plugship/internal/remote, desc: it is a higher layer}
            - &settings {pkg: github.com/plugship/plugship/internal/settings, desc: it is a higher layer}
            - &verify {pkg: github.com/plugship/plugship/verify, desc: it is a higher layer}
            - &ref {pkg: github.com/plugship/plugship/ref, desc: it is a higher layer}
            - &artifact {pkg: github.com/plugship/plugship/artifact, desc: it is a higher layer}
            - &plan {pkg: github.com/plugship/plugship/plan, desc: it is a higher layer}
            - {pkg: github.com/plugship/plugship/plugin, desc: it is a higher layer}
            - &oras {pkg: oras.land, desc: a host must be able to embed this package cheaply}
            - &sigstore {pkg: github.com/sigstore, desc: a host must be able to embed this package cheaply}
        plugin:
          files: ["**/plugin/*.go", "!$test"]
          deny: [*root, *local, *importer, *mirror, *export, *project, *deploy, *publish, *release, *cache, *remote, *settings, *verify, *ref, *artifact, *plan, *oras, *sigstore]
        plan:
          files: ["**/plan/*.go", "!$test"]
          deny: [*root, *local, *importer, *mirror, *export, *project, *deploy, *publish, *release, *cache, *remote, *settings, *verify, *ref, *artifact, *oras, *sigstore]
        formats:
          files: ["**/artifact/**", "**/ref/*.go", "!$test"]
          deny: [*root, *local, *importer, *mirror, *export, *project, *deploy, *publish, *release, *cache, *remote, *settings, *verify]
        verify:
          files: ["**/verify/*.go", "!$test"]
          deny: [*root, *local, *importer, *mirror, *export, *project, *deploy, *publish, *release, *cache, *remote, *settings]
        stores:
          files: ["**/cache/*.go", "**/internal/{remote,settings}/*.go", "!$test"]
          deny: [*root, *local, *importer, *mirror, *export, *project, *deploy, *publish, *release]
        releases:
          files: ["**/internal/{release,publish}/*.go", "!$test"]
          deny: [*root, *local, *importer, *mirror, *export, *project, *deploy]
        jobs:
          files: ["**/internal/{local,importer,mirror,export,project,deploy}/*.go", "!$test"]
          deny: [*root]
        command:
          files: ["**/cmd/**", "!$test"]
          deny:
            - {pkg: github.com/plugship/plugship/internal/local, desc: the command goes through the client}
            - {pkg: github.com/plugship/plugship/internal/mirror, desc: the command goes through the client}
            - {pkg: github.com/plugship/plugship/internal/export, desc: the command goes through the client}
            - {pkg: github.com/plugship/plugship/internal/importer, desc: the command goes through the client}
            - {pkg: github.com/plugship/plugship/internal/project, desc: the command goes through the client}
            - {pkg: github.com/plugship/plugship/internal/deploy, desc: the command goes through the client}
            - {pkg: github.com/plugship/plugship/internal/publish, desc: the command goes through the client}
            - {pkg: github.com/plugship/plugship/internal/release, desc: the command goes through the client}
            - {pkg: github.com/plugship/plugship/internal/settings, desc: the command goes through the client}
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
