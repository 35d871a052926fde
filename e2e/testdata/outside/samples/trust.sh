# Usage: trust.sh DIR. It has Claude Code, Codex and Copilot trust a project.
set -e
mkdir -p "$HOME/.claude" "$HOME/.codex" "$HOME/.copilot"
printf '{"projects": {"%s": {"hasTrustDialogAccepted": true}}}\n' "$1" > "$HOME/.claude.json"
printf '[projects."%s"]\ntrust_level = "trusted"\n' "$1" > "$HOME/.codex/config.toml"
printf '{"trustedFolders": ["%s"]}\n' "$1" > "$HOME/.copilot/config.json"
