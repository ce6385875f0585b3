# Unless this version is installed, the first run builds it in pre-commit's own copy of this repository.
# The hooks run serially since shflsync uses every core itself, and a mask may span the files of one commit.
- id: shflsync-check
  name: shflsync check
  description: Report legacy CUDA warp shuffles and votes, and wrong masks
  entry: scripts/pre-commit-hook check
  language: script
  files: &sources (?i)\.(cu|cuh|cuinc|hcu|hip|c|cc|cp|cpp|cppm|cxx|c\+\+|h|hh|hpp|hxx|h\+\+|inl|inc|icc|ipp|ixx|tcc|tpp|txx|ptx|py|pyx)$
  require_serial: true

- id: shflsync-fix
  name: shflsync fix
  description: Migrate legacy CUDA warp shuffles and votes to the _sync forms, without running nvcc
  entry: scripts/pre-commit-hook fix --no-verify
  language: script
  files: *sources
  require_serial: true
