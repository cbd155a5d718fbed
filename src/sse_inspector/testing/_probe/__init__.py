"""Scoring a gateway by playing both its upstream and its client."""

from .run import GatewayUnreachable, probe
from .scorecard import CheckResult, Scorecard

__all__ = ["CheckResult", "GatewayUnreachable", "Scorecard", "probe"]
