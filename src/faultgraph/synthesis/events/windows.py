"""Transplants for training: each as long as the span of one window. This is all that training calls here."""

from typing import NamedTuple

import numpy as np

from faultgraph.data.windows import Windows
from faultgraph.parallel import Progress
from faultgraph.synthesis.events.baselines import Baselines
from faultgraph.synthesis.events.departures import Departures
from faultgraph.synthesis.events.transplanting import Transplanter, choose_hosts


class Transplants(NamedTuple):
    """Arrays are (transplant, ...)."""

    readings: np.ndarray  # (transplant, row, sensor)
    host: np.ndarray  # its place among the hosts
    asset: np.ndarray
    clock: np.ndarray
    visible: np.ndarray  # false where the host lacks the sensors that show the fault
    moved: np.ndarray  # whether it is a sensor's error, and so no longer at its logged component


def transplant_windows(
    baselines: Baselines,
    departures: Departures,
    hosts: Windows,
    host_assets: np.ndarray,
    rng: np.random.Generator,
    progress: Progress,
    *,
    adversarial: bool,
) -> Transplants:
    """Each departure on one of the healthy `hosts`; if `adversarial`, as the KG-GAN corrects it.

    Those that go out of range are kept: the scorers were no better without them, and nobody else sees them.
    """
    host = choose_hosts(baselines.hour_of(departures.real.clock), baselines.hours(hosts), rng)
    healthy = baselines.stretches(hosts[host], host_assets[host], baselines.features.span)
    transplanter = Transplanter(baselines, departures, healthy, rng)
    change = transplanter.vary(departures)
    drafts = transplanter.draft(healthy, change)
    if adversarial:
        from faultgraph.synthesis.kggan.gan import KgGan  # it alone loads torch

        drafts = KgGan(drafts, transplanter.rules, rng, progress).corrected(drafts, rng)
    readings = np.stack([transplanter.readings(draft) for draft in drafts])
    visible = np.array([draft.visible for draft in drafts])
    return Transplants(readings, host, healthy.asset, healthy.clock, visible, change.of_sensor)
