"""The sizes past which input is refused. docs/formats.md lists them for users."""

MAX_COLUMNS = 50_000
MAX_CLASSES = 1_000
MAX_ACTIONS = 1_000
MAX_CELLS = 500_000_000  # rows x columns held at once, after sparse rows are filled in
MAX_LINE_CHARS = 16_000_000
MAX_GZIP_RATIO = 400  # applies once a file has grown past GZIP_FREE_BYTES
GZIP_FREE_BYTES = 32_000_000
MAX_SIDE_FILE_CHARS = 32_000_000  # matrices and feature costs
MAX_MODEL_BYTES = 256_000_000
MAX_MODEL_DEPTH = 16
MAX_FORMULA_CHARS = 1_000
MAX_FORMULA_DEPTH = 50
MAX_SQL_BRANCHES = 500_000
