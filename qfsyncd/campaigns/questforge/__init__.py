"""Questforge campaign folders."""

from qfsyncd.campaigns.questforge.kind import Questforge

__all__ = ["Questforge"]
