"""Holds the shflsync program, for pip to install. There is no Python interface."""
