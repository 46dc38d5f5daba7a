# Neither hook runs a model, so they install a list that leaves torch out.
- id: cskspec-check
  name: cskspec check
  description: Find every error in a spec that needs no weights.
  entry: cskspec check
  language: python
  additional_dependencies: &without-torch [--no-deps, --requirement=.github/action/check-requirements.txt]
  files: &specs '^(?!\.github/)(.*\.csk|(.*/)?(spec|specs/.+)\.ya?ml)$'

- id: cskspec-fmt
  name: cskspec fmt
  description: Tidy specs in place.
  entry: cskspec fmt
  language: python
  additional_dependencies: *without-torch
  files: *specs
