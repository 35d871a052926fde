name: plugship push
description: Pack, sign and publish agent plugins to an OCI registry.
inputs:
  path:
    description: The plugin's folder or, with all, a folder of plugins.
    default: .
  reference:
    description: The repository to publish to or, with all, a prefix.
    required: true
  all:
    description: Set to true to publish each plugin under path.
    default: "false"
  keyless:
    description: Set to true to sign as this workflow, which needs the permission id-token write.
    default: "false"
  key:
    description: The content of a private key to sign with.
  key-password:
    description: That key's password.
  tags:
    description: More tags, with commas between them.
  username:
    description: The user name for the registry in reference.
  password:
    description: Its password or token.
outputs:
  reference:
    description: REPO@DIGEST, one line for each plugin.
    value: ${{ steps.push.outputs.reference }}
  digest:
    description: The digest, one line for each plugin.
    value: ${{ steps.push.outputs.digest }}
runs:
  using: composite
  steps:
    - uses: actions/setup-go@v5
      with:
        go-version: "1.26"
        cache: false
    - shell: bash
      run: go build -C "$GITHUB_ACTION_PATH" -o "$RUNNER_TEMP/plugship/" ./cmd/plugship
    - id: push
      shell: bash
      env:
        INPUT_PATH: ${{ inputs.path }}
        INPUT_REFERENCE: ${{ inputs.reference }}
        INPUT_ALL: ${{ inputs.all }}
        INPUT_KEYLESS: ${{ inputs.keyless }}
        INPUT_KEY: ${{ inputs.key }}
        INPUT_TAGS: ${{ inputs.tags }}
        COSIGN_PASSWORD: ${{ inputs.key-password }}
        PLUGSHIP_USERNAME: ${{ inputs.username }}
        PLUGSHIP_PASSWORD: ${{ inputs.password }}
      run: PATH="$RUNNER_TEMP/plugship:$PATH" bash "$GITHUB_ACTION_PATH/.github/push.sh"
