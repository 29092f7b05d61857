"""Libraries that only some commands need."""

from importlib.util import find_spec

from faultgraph.errors import FaultgraphError


def require(extra: str, *modules: str) -> None:
    """Say which extra to install if one of its modules is absent."""
    for module in modules:
        if find_spec(module) is None:
            raise FaultgraphError(
                f'This needs {module}. In the folder of faultgraph\'s source, run: pip install ".[{extra}]"'
            )
