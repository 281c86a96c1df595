"""The task of predicting a number, such as a birth weight or a length of stay."""
