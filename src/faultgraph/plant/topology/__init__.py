"""How the components are joined: the network, the substations, and where each sensor sits."""
