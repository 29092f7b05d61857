"""SQL databases, as sources of readings and as places for results. SQLAlchemy loads only once one is used."""

from faultgraph.io.database.address import Database

__all__ = ["Database"]
