"""The network in time: control, then hydraulics, then heat. Arrays are (branch or node, episode)."""
