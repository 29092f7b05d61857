"""The knowledge-guided GAN (Eqs. 28 to 37). It corrects a draft's departure, whatever its source.

A departure that is merely added to other readings breaks rules that are not linear, or that differ on the
host's asset or in its mode; and a simulated one is wrong where the simulator is. The rule loss holds the
generator to the rules that the fault kept, and the discriminator to the pattern in which they broke.
"""

# Those that a study can leave out
PARTS = {
    "encoder": "the condition encoder (Eqs. 28 to 30)",
    "graph": "the edges in the graph convolution (Eq. 31); each sensor sees only itself",
    "heat-balance": "the heat balance check (Eqs. 32 and 33), in the output layer and in the loss",
    "mask": "the fault propagation mask (Eq. 34)",
    "compliance": "the discriminator's second head",
    "rule-loss": "the rule loss (Eq. 36)",
    "adversary": "the whole discriminator (Eq. 35)",
    "adaptation": "the real examples on the discriminator's real side; the drafts take their place",
}
