"""The generators that the KG-GAN paper measures itself against. They know nothing of the plant."""
