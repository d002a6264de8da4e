"""Statistics: NumPy in, NumPy out. Nothing here knows of Dask or files."""
