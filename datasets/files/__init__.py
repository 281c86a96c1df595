"""Step 1: from bytes, wherever they are stored, to named columns and blocks of cells."""
