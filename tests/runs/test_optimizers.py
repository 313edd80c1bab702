import torch

from crec_lab.runs.optimizers import LightAdam
from tests.support import assert_identical


def test_light_adam_equals_torchs_also_where_a_gradient_is_missing():
    def trained(kind, **more):
        torch.manual_seed(0)
        parameters = [torch.randn(shape, requires_grad=True) for shape in ((5, 7), (3,), (40,))]
        optimizer = kind(parameters, lr=0.1, betas=(0.8, 0.99), **more)
        for step in range(8):
            optimizer.zero_grad()
            for parameter in parameters[step % 4 :]:
                parameter.pow(3).sum().backward()
            optimizer.step()
        return [parameter.detach() for parameter in parameters]

    assert_identical(trained(LightAdam), trained(torch.optim.Adam, fused=True))
