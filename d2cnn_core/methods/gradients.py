"""D²CNN's loss and its gradient in closed form. On linear heads, autograd would take most of a step's time."""

import torch
from torch import Tensor

# Nearer than this to certainty, 1 − ŷ has too few digits to divide by.
_LEAST_REST = 1e-4


def d2cnn_gradient(
    logits: Tensor, outside: Tensor, pull: Tensor, coefficients: dict[str, float]
) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
    """The gradient of each image's loss by its logits, the softmax, and the first head's terms summed over the batch.

    `logits` is heads × classes × batch, so that sums over a few classes run along whole rows. `outside` marks the
    non-candidates and `pull` is w·ȳ, both classes × batch. `losses` has the same terms in their plain form.
    """
    log_prediction = logits.log_softmax(dim=1)
    prediction = log_prediction.exp()
    rest = (1 - prediction).clamp_(min=_LEAST_REST)
    information = (prediction * log_prediction).sum(dim=1, keepdim=True)
    terms = {
        "fidelity": -(rest[0].log() * outside).sum(),
        "discrimination": -information[0].sum(),
        "temporal": -(pull * log_prediction[0]).sum(),
    }
    fidelity, alpha, trust = (coefficients[name] for name in terms)
    # With r = [j∉S] / (1 − ŷ): ŷ·(r − Σŷr) for L_f, ŷ·(Σŷ log ŷ − log ŷ) for L_d, and ŷ·Σwȳ − wȳ for L_t.
    push = torch.div(outside, rest, out=rest)
    common = (prediction * push).sum(dim=1, keepdim=True).mul_(-fidelity)
    common.add_(information, alpha=alpha).add_(pull.sum(dim=0), alpha=trust)
    gradient = torch.add(common, push, alpha=fidelity, out=push).sub_(log_prediction, alpha=alpha)
    return gradient.mul_(prediction).sub_(pull, alpha=trust), prediction, terms
