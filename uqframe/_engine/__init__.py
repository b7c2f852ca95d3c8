"""Sending rows through a plan: blocks, threads and Dask."""
