"""Hugging Face models, with the `models` extra. Only `encoder.py` imports torch, at the first use of one."""
