name: cskspec
description: Check, verify or compile a spec of model edits, with annotations, a job summary and a JUnit report.

inputs:
  command:
    description: check, which installs no torch and fetches no model; verify; or compile.
    default: check
  spec:
    description: The spec. For check, also several paths or patterns, one on each line.
    required: true
  patch:
    description: The committed patch. verify measures it, and check tests that it is whole, up to date and passing.
    default: ""
  output:
    description: The folder that compile writes.
    default: build
  working-directory:
    description: The folder that the paths above start from.
    default: .
  cache:
    description: Whether to keep packages, models and costly results between runs.
    default: "true"
  python-version:
    description: 3.11 or later.
    default: "3.11"
  torch-version:
    description: For verify and compile.
    default: 2.13.0
  torch-index-url:
    description: Where torch comes from. Empty leaves it to pip, whose build for Linux has CUDA and takes gigabytes.
    default: https://download.pytorch.org/whl/cpu

outputs:
  junit:
    description: The path of the JUnit report.
    value: ${{ steps.run.outputs.junit }}
  executable:
    description: The path of the cskspec command, for later steps.
    value: ${{ steps.plan.outputs.venv }}/bin/cskspec

# Inputs reach the shell only as environment variables. Caches are saved by steps of their own, since the usual
# post-job step is skipped when a gate fails.
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false

    - id: plan
      name: Choose the environment
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
        PYTHON: ${{ steps.python.outputs.python-path }}
        TORCH: ${{ inputs.torch-version }} ${{ inputs.torch-index-url }}
      run: |
        case "$COMMAND" in
          check) kind=check ;;
          verify | compile) kind=model ;;
          *) echo "::error title=cskspec::command must be check, verify or compile"; exit 2 ;;
        esac
        cd "$GITHUB_ACTION_PATH"
        needs=$({ echo "$PYTHON $TORCH"; cat pyproject.toml .github/action/check-requirements.txt; } | cksum)
        key="cskspec-pip-$RUNNER_OS-$RUNNER_ARCH-$kind-${needs%% *}"
        {
          echo "key=$key"
          echo "venv=$RUNNER_TEMP/$key/venv"
          echo "pip-cache=$RUNNER_TEMP/$key/downloads"
        } >> "$GITHUB_OUTPUT"

    - id: packages
      if: inputs.cache == 'true'
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.plan.outputs.pip-cache }}
        key: ${{ steps.plan.outputs.key }}

    - name: Install cskspec
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
        PIP_CACHE_DIR: ${{ steps.plan.outputs.pip-cache }}
        PYTHON: ${{ steps.python.outputs.python-path }}
        TORCH_INDEX_URL: ${{ inputs.torch-index-url }}
        TORCH_VERSION: ${{ inputs.torch-version }}
        VENV: ${{ steps.plan.outputs.venv }}
      run: |
        [ ! -x "$VENV/bin/cskspec" ] || exit 0  # an earlier step of this job installed it
        cd "$GITHUB_ACTION_PATH"
        "$PYTHON" -m venv "$VENV"
        if [ "$COMMAND" = check ]; then
          "$VENV/bin/pip" install --quiet --no-deps --requirement .github/action/check-requirements.txt .
        else
          "$VENV/bin/pip" install --quiet ${TORCH_INDEX_URL:+--index-url "$TORCH_INDEX_URL"} "torch==$TORCH_VERSION"
          "$VENV/bin/pip" install --quiet .
        fi

    - if: inputs.cache == 'true' && steps.packages.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.plan.outputs.pip-cache }}
        key: ${{ steps.plan.outputs.key }}

    - id: before
      name: Name the caches
      if: inputs.cache == 'true' && inputs.command != 'check'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        SPEC: ${{ inputs.spec }}
        VENV: ${{ steps.plan.outputs.venv }}
      run: '"$VENV/bin/python" "$GITHUB_ACTION_PATH/.github/action/caches.py" >> "$GITHUB_OUTPUT"'

    - id: model
      if: steps.before.outputs.model-prefix != ''
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.before.outputs.model-path }}
        key: ${{ steps.before.outputs.model-prefix }}
        restore-keys: ${{ steps.before.outputs.model-prefix }}

    - id: results
      if: steps.before.outputs.results-prefix != ''
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.before.outputs.results-path }}
        key: ${{ steps.before.outputs.results-prefix }}
        restore-keys: ${{ steps.before.outputs.results-prefix }}

    - id: run
      name: Run cskspec
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        COMMAND: ${{ inputs.command }}
        OUTPUT: ${{ inputs.output }}
        PATCH: ${{ inputs.patch }}
        SPEC: ${{ inputs.spec }}
        VENV: ${{ steps.plan.outputs.venv }}
      run: '"$VENV/bin/python" -u "$GITHUB_ACTION_PATH/.github/action/run.py" 2>&1'

    - id: after
      name: Name what the caches now hold
      if: ${{ !cancelled() && steps.before.outputs.results-prefix != '' }}
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        SPEC: ${{ inputs.spec }}
        VENV: ${{ steps.plan.outputs.venv }}
      run: '"$VENV/bin/python" "$GITHUB_ACTION_PATH/.github/action/caches.py" >> "$GITHUB_OUTPUT"'

    - if: >-
        !cancelled() && steps.after.outputs.model-key != ''
        && steps.after.outputs.model-key != steps.model.outputs.cache-matched-key
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.after.outputs.model-path }}
        key: ${{ steps.after.outputs.model-key }}

    - if: >-
        !cancelled() && steps.after.outputs.results-key != ''
        && steps.after.outputs.results-key != steps.results.outputs.cache-matched-key
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.after.outputs.results-path }}
        key: ${{ steps.after.outputs.results-key }}
