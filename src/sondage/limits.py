"""Sizes past which input is refused at once. Each is set above real use; docs/limits.md gives the reasons."""

MAX_INPUTS = 200
MAX_CHOICES = 1_000
MAX_FIT_ROWS = 12_000
MAX_SAMPLE_POINTS = 10_000
MAX_SAMPLE_VALUES = 200_000_000
MAX_BATCH = 2_000
MAX_TABLE_ROWS = 2_000_000
MAX_TABLE_COLUMNS = 2_000
MAX_FILE_BYTES = 500 * 2**20
MAX_SIMULATOR_OUTPUT_BYTES = 2**30
