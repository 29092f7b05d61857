"""Training the KG-GAN: first to match simulated pairs, then against the discriminator and the rules."""

from collections.abc import Collection

import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, relu, smooth_l1_loss

from faultgraph.parallel import Progress
from faultgraph.plant import residuals, tolerances
from faultgraph.synthesis.adversarial import descend, discriminator_loss, generator_loss
from faultgraph.synthesis.kggan.knowledge import Knowledge
from faultgraph.synthesis.kggan.networks import Discriminator, Generator, Request
from faultgraph.synthesis.kggan.pairs import TrainingPairs

BATCH = 24
EXAMPLES = 6  # of the discriminator's real side, once it adapts to real faults
WARM_UP, ADAPTING = 0.7, 0.85  # the shares of the steps after which the contest, and then adaptation, begin
LEARNING_RATE = 0.018
WEIGHTS = {"reconstruction": 1.0, "adversarial": 0.1, "compliance": 0.05, "rules": 1.0, "heat balance": 0.5}


class Trainer:
    def __init__(
        self, generator: Generator, knowledge: Knowledge, pairs: TrainingPairs, without: Collection[str]
    ) -> None:
        self._generator, self._knowledge, self._pairs = generator, knowledge, pairs
        self._without = without
        usual = tolerances(knowledge.rules, pairs.request.healthy[:, :1], knowledge.step_s)
        self._allowed = usual.mean((0, 1)).clamp(min=1e-6)
        self._discriminator = Discriminator(knowledge)
        self._judging = torch.optim.Adam(
            self._discriminator.parameters(), 2e-3, betas=(0.5, 0.99), fused=True
        )
        self._is_heat = torch.tensor(
            [rule.kind == "heat_balance" for rule in knowledge.rules], dtype=torch.bool
        )

    def run(self, steps: int, progress: Progress) -> pd.DataFrame:
        """Train, and return each step's losses."""
        matrices = [weight for weight in self._generator.trunk.parameters() if weight.dim() == 2]
        others = [weight for weight in self._generator.parameters() if weight not in set(matrices)]
        optimisers = (  # on the matrices, Muon reaches half of Adam's error in the same time
            torch.optim.Muon(matrices, weight_decay=0.0, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
            torch.optim.Adam(others, betas=(0.9, 0.99), fused=True),
        )
        record = []
        for step in range(steps):
            done = step / steps
            progress("Training the KG-GAN", done)
            losses = self._losses(done)
            total = torch.stack([weight * losses[name] for name, weight in WEIGHTS.items() if name in losses])
            self._generator.zero_grad()
            total.sum().backward(inputs=matrices + others)
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = LEARNING_RATE * min(20 * done + 0.05, 1 - done)
                optimiser.step()
            record.append({name: loss.item() for name, loss in losses.items()})
        return pd.DataFrame(record)

    def _losses(self, done: float) -> dict[str, Tensor]:
        """The terms of Eq. 37, and the error against the simulated pair in units of each sensor's noise."""
        request, simulated, noise = self._pairs.batch(BATCH)
        generated = self._generator(request)
        error = (generated - simulated) / self._knowledge.noise
        losses = {"reconstruction": smooth_l1_loss(error, torch.zeros_like(error), beta=0.5)}
        if done < WARM_UP:
            return losses
        violation = self._violation(request, generated, simulated)
        weighted = violation @ self._knowledge.confidence
        if "rule-loss" not in self._without:
            losses["rules"] = weighted.mean()
        if "heat-balance" not in self._without and self._is_heat.any():
            losses["heat balance"] = violation[:, self._is_heat].mean()
        if "adversary" not in self._without:
            seen = request.healthy + noise
            fault, complies = self._knowledge.fault[request.site], torch.exp(-weighted.detach())
            losses["discriminator"] = self._judge(
                seen + simulated, seen + generated.detach(), fault, complies, done
            )
            realism, compliance = self._discriminator(seen + generated, fault)
            losses["adversarial"] = generator_loss(realism)
            if "compliance" not in self._without:
                losses["compliance"] = generator_loss(compliance)
        return losses

    def _violation(self, request: Request, generated: Tensor, simulated: Tensor) -> Tensor:
        """f_phys, (episode, rule): a hinge on how much further the generated fault moves a residual.

        Further, that is, than the simulated fault does. Rows far apart blur the rules that have a memory,
        and the comparison takes that out. The unit is the rule's usual tolerance.
        """
        known, healthy = self._knowledge, request.healthy
        courses = torch.stack([healthy, healthy + simulated, healthy + generated])
        before, expected, found = residuals(known.rules, courses, known.step_s * self._pairs.stride)
        excess = relu((found - before).abs() - (expected - before).abs()) / self._allowed
        return excess.nan_to_num().clamp(max=10).mean(1) * known.binding[request.site]

    def _judge(self, real: Tensor, generated: Tensor, fault: Tensor, complies: Tensor, done: float) -> Tensor:
        """One step of the discriminator. `complies` is how well each generated episode keeps the rules."""
        real_fault = fault
        if done >= ADAPTING and self._pairs.has_examples and "adaptation" not in self._without:
            examples, of = self._pairs.examples(EXAMPLES)
            real, real_fault = torch.cat([real[EXAMPLES:], examples]), torch.cat([fault[EXAMPLES:], of])
        realism, compliance = self._discriminator(
            torch.cat([real, generated]), torch.cat([real_fault, fault])
        )
        loss = discriminator_loss(*realism.chunk(2))
        graded = binary_cross_entropy_with_logits(
            compliance, torch.cat([torch.ones_like(complies), complies])
        )
        descend(self._judging, loss + graded * ("compliance" not in self._without))
        return loss.detach()
