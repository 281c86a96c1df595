"""Step 1: from the settings of a study and its table to a plan, and to the matrices that models train on."""
