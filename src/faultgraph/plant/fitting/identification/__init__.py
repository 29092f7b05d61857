"""Finding the numbers that a plant file leaves out of a substation. `steps` puts them in order."""
