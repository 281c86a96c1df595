"""Step 4: which rows and columns a study is about, whose rows they are, and which are held out."""
