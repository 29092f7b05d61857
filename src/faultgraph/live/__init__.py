"""The monitoring service and its page. `Monitor` needs none of the extras."""

from faultgraph.live.monitor import Monitor, Update

__all__ = ["Monitor", "Update"]
