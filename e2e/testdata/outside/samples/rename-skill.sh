# Usage: rename-skill.sh OLD NEW VERSION. It pushes a release of tool in which the skill has another name.
set -e
cd "$WORK/tool"
mv "skills/$1" "skills/$2"
sed -i "s/$1/$2/" "skills/$2/SKILL.md"
sed -i "s/\"version\": \"[^\"]*\"/\"version\": \"$3\"/" plugin.json
plugship push . "$REGISTRY/tool"
