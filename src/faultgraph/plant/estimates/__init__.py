"""The flows, temperatures and heat that the readings imply, whether or not a sensor measures them."""
