"""The states of earlier releases, converted as they are opened. Nothing here depends on the engine."""

from faultgraph.register.migration.job import convert_job_state
from faultgraph.register.migration.service import OF_THE_SERVICE, convert_service_state

__all__ = ["OF_THE_SERVICE", "convert_job_state", "convert_service_state"]
