"""VAAL on embeddings: pick the items that a discriminator is surest are unlabelled.

A variational autoencoder learns to reconstruct all items while making them look labelled to a discriminator
of its latent codes. The discriminator learns to tell labelled from unlabelled.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from nextpick_engine.catalog.learned import VaalParams
from nextpick_engine.context import Context
from nextpick_engine.errors import MissingInput
from nextpick_engine.strategies.shared.networks import (
    TRAINING_ROWS,
    as_inputs,
    descend,
    minibatch,
    perceptron,
)

HIDDEN = 128
LEARNING_RATE = 2e-3


def select(context: Context, params: VaalParams) -> None:
    space, rows = context.space(), context.candidates
    if not len(context.covered):
        raise MissingInput("There are no labelled items to tell the others from")
    with context.monitor.phase("train"), torch.enable_grad():
        labelled = as_inputs(space.take(context.sample(context.covered, TRAINING_ROWS, None)))
        unlabelled = as_inputs(space.take(context.sample(rows, TRAINING_ROWS, None)))
        encoder, discriminator = _train(context, labelled, unlabelled, params)

    def looks_labelled(points: Tensor) -> Tensor:
        logits: Tensor = discriminator(encoder(as_inputs(points))[:, : params.latent])
        return logits[:, 0]

    logits = space.map(looks_labelled, rows)
    context.batch.take_best(
        rows, -logits, "It looks unlike the labelled items.", looks_labelled=logits.sigmoid()
    )


def _train(
    context: Context, labelled: Tensor, unlabelled: Tensor, params: VaalParams
) -> tuple[nn.Module, nn.Module]:
    width = labelled.shape[1]
    encoder = perceptron(context, width, HIDDEN, 2 * params.latent)
    decoder = perceptron(context, params.latent, HIDDEN, width)
    discriminator = perceptron(context, params.latent, HIDDEN, HIDDEN, 1)
    autoencoding = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], LEARNING_RATE, fused=True)
    discriminating = torch.optim.Adam(discriminator.parameters(), LEARNING_RATE, fused=True)
    for step in range(params.steps):
        context.monitor.tick(step / params.steps)
        inputs = torch.cat([side[minibatch(context, len(side))] for side in (labelled, unlabelled)])
        mean, log_variance = encoder(inputs).chunk(2, 1)
        log_variance = log_variance.clamp(-10, 10)
        noise = torch.randn(mean.shape, generator=context.generator, device=context.device)
        error = (decoder(mean + noise * (log_variance / 2).exp()) - inputs).square().sum(1)
        divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum(1) / 2
        fooling = softplus(-discriminator(mean)[:, 0])
        descend(autoencoding, (error + divergence + fooling).mean())

        of_labelled, of_unlabelled = discriminator(mean.detach()).chunk(2)
        descend(discriminating, (softplus(-of_labelled) + softplus(of_unlabelled)).mean())
    return encoder, discriminator
