"""Users' tables: reading them as they were saved, choosing their inputs, and writing CSV."""

from sondage.tables.columns import numbers
from sondage.tables.inputs import InputChoice, choose_inputs
from sondage.tables.reading import as_frame, read_table
from sondage.tables.writing import write_csv

__all__ = ["InputChoice", "as_frame", "choose_inputs", "numbers", "read_table", "write_csv"]
