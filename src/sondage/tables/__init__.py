"""Users' tables: reading them as they were saved, choosing their inputs, and writing CSV."""

from sondage.tables.columns import labels, numbers
from sondage.tables.inputs import InputChoice, choose_inputs
from sondage.tables.reading import as_frame, read_table
from sondage.tables.writing import write_csv

__all__ = ["InputChoice", "as_frame", "choose_inputs", "labels", "numbers", "read_table", "write_csv"]
