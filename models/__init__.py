"""What is predicted (`tasks`), by which kinds of model (`families`), and how networks train in packs (`packed`).

Nothing here imports Ray, or anything from `tuning`.
"""
