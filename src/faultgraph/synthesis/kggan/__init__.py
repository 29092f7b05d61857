"""The knowledge-guided GAN (Eqs. 28 to 37). All but `parts` loads torch."""
