"""Diffusion over numbers and integer codes. Needs torch and numpy alone."""
