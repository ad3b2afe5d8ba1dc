"""JAX building blocks: bit sets, random bits, look-up tables and control flow.

This is the only package that tells a CPU from a GPU.
"""
