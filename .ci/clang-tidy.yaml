Checks: >
  bugprone-*, performance-*,
  -bugprone-easily-swappable-parameters, -bugprone-exception-escape
WarningsAsErrors: "*"
