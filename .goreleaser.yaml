version: 2
project_name: plugship
builds:
  - main: ./cmd/plugship
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
archives:
  - files: [LICENSE, README.md, CHANGELOG.md, docs]
    format_overrides:
      - goos: windows
        formats: [zip]
changelog:
  disable: true
