"""Training the KG-GAN on drafts, and correcting drafts with it."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from faultgraph.parallel import Progress
from faultgraph.synthesis.adversarial import descend, discriminator_loss, generator_loss, seeded, tensor
from faultgraph.synthesis.kggan.lessons import (
    Lessons,
    RulesOf,
    correctable,
    knot_weights,
    lessons_of,
    residuals_at,
)
from faultgraph.synthesis.kggan.networks import LATENT, Discriminator, Generator
from faultgraph.synthesis.rule_set import RuleSet, excess
from faultgraph.synthesis.source import EpisodeDraft

STEPS, BATCH = 250, 6  # samples of each family in a step
LEARNING_RATE = 0.01
WEIGHTS = {"rules": 1.0, "heat balance": 0.5, "adversarial": 0.1, "compliance": 0.05, "correction": 0.1}


class KgGan:
    """Trains when it is made. Each step takes the drafts of one asset, since each asset has its own rules."""

    def __init__(
        self,
        drafts: Sequence[EpisodeDraft],
        rules_of: RulesOf,
        rng: np.random.Generator,
        progress: Progress,
        steps: int | None = None,
        without: Collection[str] = (),
    ) -> None:
        self._rules_of, self._without = rules_of, without
        assets = {asset: [drafts[place] for place in places] for asset, places in correctable(drafts)}
        self._families = list(dict.fromkeys(draft.family for on_it in assets.values() for draft in on_it))
        self.losses: pd.DataFrame | None = None
        if not assets or not rules_of(next(iter(assets))).names:
            self._families = []
            return
        lessons = {asset: lessons_of(on_it, rules_of) for asset, on_it in assets.items()}
        # (family, draft): which of an asset's drafts are of which family
        members = {
            asset: self._family_of(on_it) == np.arange(len(self._families))[:, None]
            for asset, on_it in assets.items()
        }
        rules, everywhere = [rules_of(asset) for asset in assets], np.hstack(list(members.values()))
        squares = np.concatenate([np.square(of_asset.departure).mean(1) for of_asset in lessons.values()])
        reach = np.sqrt([squares[chosen].mean(0) for chosen in everywhere]) + np.median(
            [of.wander for of in rules], 0
        )
        edges = np.mean([of.edges for of in rules], axis=0) > 0.5
        with seeded(rng):
            self._generator = Generator(tensor(edges), tensor(reach)[:, None, None], without)
            self._discriminator = Discriminator(len(reach), len(rules[0].names))
            self.losses = self._train(lessons, members, steps or STEPS, rng, progress)

    @torch.no_grad()
    def corrected(self, drafts: Sequence[EpisodeDraft], rng: np.random.Generator) -> list[EpisodeDraft]:
        """Those of a family that it has learned; the others stay as they are."""
        drafts, latent = list(drafts), tensor(rng.standard_normal((1, len(drafts), LATENT)))
        for asset, on_it in correctable(drafts):
            rules, family = self._rules_of(asset), self._family_of([drafts[place] for place in on_it])
            for number in np.unique(family[family >= 0]).tolist():
                places = np.array(on_it)[family == number]
                lessons = _taken(lessons_of([drafts[place] for place in places], self._rules_of), np.newaxis)
                correction, _ = self._generator(lessons, latent[:, places], slice(number, number + 1))
                if "heat-balance" not in self._without:
                    _balance_heat(rules, lessons, correction)
                for place, at_knots in zip(
                    places, correction[0].nan_to_num().numpy() * rules.scale, strict=True
                ):
                    draft, departure = drafts[place], drafts[place].departure.copy()
                    departure[draft.onset :] += knot_weights(len(departure) - draft.onset).T @ at_knots
                    drafts[place] = replace(draft, departure=departure)
        return drafts

    def _family_of(self, drafts: Sequence[EpisodeDraft]) -> np.ndarray:
        return pd.Index(self._families).get_indexer(pd.Index([draft.family for draft in drafts]))

    def _train(
        self,
        lessons: dict[str, Lessons],
        members: dict[str, np.ndarray],
        steps: int,
        rng: np.random.Generator,
        progress: Progress,
    ) -> pd.DataFrame:
        making, self._judging = (
            # The losses are means over the families. With so small an epsilon, Adam's steps do not feel that.
            torch.optim.Adam(network.parameters(), LEARNING_RATE, betas=(0.5, 0.99), eps=1e-12, fused=True)
            for network in (self._generator, self._discriminator)
        )
        record, assets = [], list(lessons)
        for step in range(steps):
            progress("Training the KG-GAN", step / steps)
            making.param_groups[0]["lr"] = LEARNING_RATE * min(2 - 2 * step / steps, 1)
            asset = assets[rng.integers(len(assets))]
            drawn = _drawn(members[asset], rng)
            present = tensor(members[asset].any(1))[
                :, None, None
            ]  # a family that this asset lacks learns nothing
            losses = self._losses(self._rules_of(asset), _taken(lessons[asset], drawn), present)
            descend(making, torch.stack([WEIGHTS.get(name, 0) * loss for name, loss in losses.items()]).sum())
            record.append({name: loss.item() / present.mean().item() for name, loss in losses.items()})
        return pd.DataFrame(record)

    def _losses(self, rules: RuleSet, lessons: Lessons, present: Tensor) -> dict[str, Tensor]:
        """The terms of Eq. 37, and the size of the correction."""
        correction, condition = self._generator(lessons, torch.randn(*lessons.mask.shape[:2], LATENT))
        levels = lessons.course + lessons.departure + correction
        levels.register_hook(lambda slope: slope.nan_to_num(0, 0, 0))  # a plant's law may have none at 0 flow
        found, confidence = residuals_at(rules, levels, lessons.mode), tensor(rules.confidence)
        excesses = torch.log1p(excess(found, lessons.expected))
        violation = excesses @ confidence / (confidence.sum() + 1e-6)
        losses = {"correction": (correction / tensor(rules.wander)).square().log1p().mean(-1)}
        if "rule-loss" not in self._without:
            losses["rules"] = violation
        if "heat-balance" not in self._without and rules.heat_meters:
            losses["heat balance"] = excesses[..., list(rules.heat_meters)].mean(-1)
        if "adversary" not in self._without:
            # A few real windows would be learned by heart, so both sides get healthy scatter.
            sides = lessons.drafted if "adaptation" in self._without else lessons.real, found
            real, generated = (confidence * torch.asinh(side + torch.randn_like(side)) for side in sides)
            losses["discriminator"] = self._judge(
                real, generated.detach(), condition, violation.detach(), present
            )
            realism, compliance = self._discriminator.logits(generated, condition)
            losses["adversarial"] = generator_loss(realism)
            if "compliance" not in self._without:
                losses["compliance"] = generator_loss(compliance)
        return {name: (present * loss).mean() for name, loss in losses.items()}

    def _judge(
        self, real: Tensor, generated: Tensor, condition: Tensor, violation: Tensor, present: Tensor
    ) -> Tensor:
        """One step of the discriminator, whose heads tell realism (Eq. 35) and compliance."""
        realism, compliance = self._discriminator.logits(
            torch.cat([real, generated], 1), condition.repeat(1, 2, 1, 1)
        )
        loss = discriminator_loss(*realism.chunk(2, 1))
        complies = torch.cat([torch.ones_like(violation), torch.exp(-violation)], 1)
        graded = binary_cross_entropy_with_logits(compliance, complies, reduction="none") * (
            "compliance" not in self._without
        )
        descend(self._judging, (present * loss).mean() + (present * graded).mean())
        return loss.detach()


def _drawn(members: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each family a batch of its drafts, (family, sample); any draft where it has none."""
    counts, (_, drafts) = members.sum(1, keepdims=True), members.nonzero()
    firsts = counts.cumsum(0) - counts
    return drafts.take(firsts + (rng.random((len(members), BATCH)) * counts).astype(int), mode="clip")


def _taken(lessons: Lessons, index: np.ndarray | None) -> Lessons:
    """Some of them as tensors (family, sample, ...)."""
    return Lessons(*(tensor(part[index]) for part in lessons))._replace(mode=lessons.mode[index])


def _balance_heat(rules: RuleSet, lessons: Lessons, correction: Tensor) -> None:
    """The output layer's check (Eq. 33): move each heat meter until its balance is what the fault gave it."""
    for rule, meter in rules.heat_meters.items():
        levels = (lessons.course + lessons.departure + correction).double()
        found = residuals_at(rules, levels, lessons.mode)[..., rule]
        levels[..., meter] += 1
        slope = residuals_at(rules, levels, lessons.mode)[..., rule] - found
        correction[..., meter] -= ((found - lessons.expected[..., rule]) / slope).nan_to_num(0, 0, 0).float()
