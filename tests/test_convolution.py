"""The shorter ways through a convolution give torch's own results, and its first and second derivatives."""

import pytest
import torch
from torch import nn

from gen_da.nn.blocks import conv
from gen_da.nn.convolution import Conv, Doubling, quicken


def derivatives(layer, x):
    inputs = [x := x.clone().requires_grad_(), *layer.parameters()]
    result = layer(x)
    weights = torch.randn(result.shape, generator=torch.Generator().manual_seed(1))
    first = torch.autograd.grad((result * weights).sum(), inputs, retain_graph=True)
    (slope,) = torch.autograd.grad((result * weights).sum(), x, create_graph=True)
    return result, *first, *torch.autograd.grad(slope.square().sum(), layer.weight)


def ways(result):
    """The names of the steps that led to it."""
    steps = [result.grad_fn]
    for step in steps:
        steps += [before for before, _ in step.next_functions if before]
    return " ".join(step.name() for step in steps)


@pytest.mark.parametrize("layout", [torch.channels_last, torch.contiguous_format])
@pytest.mark.parametrize(
    ("way", "layer", "shape"),
    [
        ("Winograd", (128, 130, 3, 1, "zeros"), (3, 16, 16)),
        ("Winograd", (130, 128, 3, 1, "reflect"), (2, 23, 18)),
        ("Winograd", (128, 128, 3, 1, "zeros"), (12, 7, 7)),
        ("Halving", (64, 8, 3, 2, "zeros"), (2, 128, 130)),
        ("Convolution", (64, 8, 3, 2, "zeros"), (1, 129, 130)),
        ("Halving", None, (2, 64, 66)),
        ("Stack", (5, 3, 7, 1, "reflect"), (2, 9, 12)),
        ("Stack", (5, 1, 7, 1, "zeros"), (1, 9, 12)),
        ("Reflection", (2, 3, 3, 1, "reflect"), (2, 2, 5)),
        ("Convolution", (2, 3, 7, 1, "replicate"), (2, 2, 5)),
    ],
)
def test_it_is_torchs_convolution(way, layer, shape, layout):
    torch.manual_seed(0)
    if layer:
        ours, theirs = conv(*layer), nn.Conv2d(*layer[:4], layer[2] // 2, padding_mode=layer[4])
    else:
        ours, theirs = Doubling(8, 64), nn.ConvTranspose2d(8, 64, 3, 2, 1, 1)
    theirs.load_state_dict(ours.to(memory_format=layout).state_dict())
    x = torch.randn(shape[0], ours.in_channels, *shape[1:]).contiguous(memory_format=layout)
    found = derivatives(ours, x)
    assert way in ways(found[0])
    for one, wanted in zip(found, derivatives(theirs, x), strict=True):
        torch.testing.assert_close(one, wanted, rtol=0, atol=5e-5 * wanted.abs().max().item())


def test_a_result_outlives_the_next_call_and_inference_mode_spoils_nothing():
    layer, (first, second) = conv(128, 128), torch.randn(2, 1, 128, 40, 40)
    with torch.inference_mode():
        wanted = layer(first).clone()
    result = layer(first)
    layer(second).sum().backward()
    assert torch.equal(result, wanted)


def test_bf16_keeps_to_the_plain_way():
    with torch.autocast("cpu", torch.bfloat16):
        assert "Winograd" not in ways(conv(128, 128)(torch.randn(3, 128, 16, 16)))


def test_only_another_librarys_plain_layers_are_taken_over():
    unusual = [{"groups": 2, "padding": 1}, {"dilation": 2, "padding": 1}, {"padding": "same"}, {"padding": (1, 0)}]
    quicken(model := nn.Sequential(nn.Conv2d(4, 4, 3, padding=1), *(nn.Conv2d(4, 4, 3, **keys) for keys in unusual)))
    assert [isinstance(layer, Conv) for layer in model] == [True, False, False, False, False]
