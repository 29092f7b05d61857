"""The parts of the KG-GAN that a study can leave out, and what takes their place."""

PARTS = {
    "encoder": "the condition encoder (Eqs. 28 to 30); a learned label for each site takes its place",
    "graph": "the plant's edges in the graph convolutions (Eq. 31); each sensor sees only itself",
    "heat-balance": "the heat balance check (Eqs. 32 and 33), in the output layer and in the loss",
    "mask": "the fault propagation mask (Eq. 34), and with it the hold on a stuck valve's reading",
    "compliance": "the discriminator's second head",
    "rule-loss": "the rule loss (Eq. 36)",
    "adversary": "the whole discriminator (Eq. 35)",
    "adaptation": "the real examples on the discriminator's real side",
}
