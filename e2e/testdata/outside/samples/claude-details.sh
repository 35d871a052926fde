# Usage: claude-details.sh PLUGIN. It lists the parts that Claude Code finds in a plugin of this project.
claude plugin details "$(grep -o "$1@plugship[^\"]*" .claude/settings.local.json)"
