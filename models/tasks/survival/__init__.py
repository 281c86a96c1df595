"""The task of predicting the risk of an event by one or more horizons, with censoring and competing events."""
