"""The choices that define a network."""

from dataclasses import dataclass

from faultgraph.errors import InputError

LAYERS = ("gtransformer", "gcn", "gat", "sage", "iagnn")
GRAPHS = ("knn", "threshold")


@dataclass(frozen=True)
class NetworkSettings:
    """The defaults are the paper's, but for `identity`. Every field can be written as JSON."""

    layer: str = "gtransformer"
    width: int = 128
    layers: int = 3  # IAGNN always has two
    heads: int = 4
    dropout: float = 0.2
    identity: bool = True  # a projection and an embedding for each sensor; False is the model as printed
    # Add each layer to its input, and pool by mean and maximum. LayerNorm alone forgets how far a sensor is
    # from healthy, and a sum drowns the few sensors that show a fault.
    residual: bool = False
    graph: str = "knn"
    neighbours: int = 5
    theta: float | None = None
    quantile: float | None = None

    def __post_init__(self) -> None:
        for name, choices in ("layer", LAYERS), ("graph", GRAPHS):
            if getattr(self, name) not in choices:
                raise InputError(f'There is no {name} "{getattr(self, name)}". Use {", ".join(choices)}.')
        for name in "width", "layers", "heads", "neighbours":
            if getattr(self, name) < 1:
                raise InputError(f"{name} is {getattr(self, name)}. It must be 1 or more.")
        for name in "dropout", "theta", "quantile":
            if not 0 <= (getattr(self, name) or 0) < 1:
                raise InputError(f"{name} is {getattr(self, name)}. It must be at least 0 and below 1.")
        if self.layer in ("gtransformer", "gat") and self.width % self.heads:
            raise InputError(
                f"A width of {self.width} cannot be shared by {self.heads} heads. Use a multiple."
            )
        if self.residual and not self.identity:
            raise InputError("residual needs identity, which brings the features to the layers' width.")
        if self.theta is not None and self.quantile is not None:
            raise InputError("theta and quantile both set the graph's threshold. Give only one.")
