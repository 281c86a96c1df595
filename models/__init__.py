"""The model families, the pack trainer and the blend. Nothing here imports Ray."""
