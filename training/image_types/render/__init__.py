"""Simulated charts, maps, drawings and infographics. Each renderer gives a PIL image."""
