"""Readers and writers of file formats. Nothing here knows of Dask or of the model."""
