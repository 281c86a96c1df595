"""The task of predicting one of two or more classes. With two, class 1 is the positive one."""
