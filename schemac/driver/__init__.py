"""Runs a compile from start to end: the functions that users call, the pipeline, plug-ins and reruns."""
