"""Baselines and references for the posteriors of hierarchical models."""
