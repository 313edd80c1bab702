"""CM-Att-Erase against Liu et al.'s equations, written for one pair from the bare weights."""

import pytest
import torch
import torch.nn.functional as F

from crec_lab.batching.batch import Regions
from crec_lab.models.cm_att_erase import model as cm_att_erase
from crec_lab.models.cm_att_erase.erasing import with_erased_pairs
from crec_lab.models.modes import evaluating

pytestmark = pytest.mark.parametrize("backbone", ["cm-att-erase"])


class Oracle:
    def __init__(self, model):
        self.w = {name: value.double() for name, value in model.state_dict().items()}

    def linear(self, name, *parts):
        return torch.cat(parts, -1) @ self.w[f"{name}.weight"].T + self.w[f"{name}.bias"]

    def ns(self, name, x):
        return self.w[f"{name}.scale"] * F.normalize(x, dim=-1)

    def bn(self, name, x):
        mean, var, gain, bias = (
            self.w[f"{name}.{part}"] for part in ("running_mean", "running_var", "weight", "bias")
        )
        return (x - mean) / (var + 1e-5).sqrt() * gain + bias

    def att(self, name, slots, query):
        hidden = self.linear(f"{name}.hidden", slots, query.expand(len(slots), -1)).tanh()
        return self.linear(f"{name}.logit", hidden)[:, 0]

    def match(self, module, visual, phrase):
        def mlp(name, x):
            x = self.bn(f"{name}.1", self.linear(f"{name}.0", x)).relu()
            return self.bn(f"{name}.5", self.linear(f"{name}.4", x))

        sides = mlp(f"{module}.match.visual", visual), mlp(f"{module}.match.phrase", phrase)
        return F.cosine_similarity(*sides, dim=0)

    def image_token(self, g):
        x = self.bn("image_token.squeeze.1", self.linear("image_token.squeeze.0", g)).relu()
        kernel, bias = self.w["image_token.convolve.weight"], self.w["image_token.convolve.bias"]
        x = F.conv2d(x.view(2, 2, -1).permute(2, 0, 1), kernel, bias, padding=1).flatten(1).T
        x = self.linear("image_token.expand.2", self.bn("image_token.expand.0", x).relu())
        return self.linear("image_token.project", (g + self.bn("image_token.expand.3", x)).mean(0))

    def read(self, tokens, image):
        words = self.w["language.embedding.weight"][tokens[tokens != 0]]
        words = self.linear("language.projection.1", words).relu()
        lstm = torch.nn.LSTM(8, 8, bidirectional=True).double()
        lstm.load_state_dict({n: self.w[f"language.lstm.cells.{n}"] for n in lstm.state_dict()})
        states, (final, _) = lstm(torch.cat([self.image_token(image)[None], words]))
        alpha = self.linear("language.word_attention", states[1:]).softmax(0)
        return alpha.T @ words, self.linear("language.module_weights", *final).softmax(0)

    def subject(self, o, q):
        high = self.ns("subject.high_norm", o.high)
        fused = self.linear("subject.fuse", self.ns("subject.low_norm", o.low), high)
        attributes = self.ns("subject.attribute_norm", self.bn("subject.fuse_norm", fused).relu())
        v = torch.cat([high, attributes], -1)
        beta = self.att("subject.attention", v, self.ns("subject.phrase_norm", q)).softmax(0)
        return self.match("subject", beta @ v, q)

    def location(self, o, q):
        box = self.linear("location.encode_box", self.ns("location.box_norm", o.location[None]))
        offsets = self.ns("location.offset_norm", o.peer_offsets)
        u = torch.cat([box, self.linear("location.encode_offset", offsets)]).relu()
        query = self.ns("location.phrase_norm", q)
        own = self.att("location.box_attention", u[:1], query)
        logits = torch.cat([own, self.att("location.peer_attention", u[1:], query)])
        return self.match("location", logits.softmax(0) @ u, q)

    def relation(self, o, q):
        looks = self.ns("relation.feature_norm", o.context_features)
        offsets = self.ns("relation.offset_norm", o.context_offsets)
        v = self.linear("relation.encode", looks, offsets)
        logits = self.att("relation.attention", v, self.ns("relation.phrase_norm", q))
        return self.match("relation", logits.softmax(0) @ v, q)

    def scores(self, batch):
        scores = []
        for region, expression in zip(*batch.pairs, strict=True):
            o = Regions(*(part[region].double() for part in batch.regions))
            image = batch.images[batch.image_of_expression[expression]].double()
            q, w = self.read(batch.tokens[expression], image)
            s = self.subject(o, q[0]), self.location(o, q[1]), self.relation(o, q[2])
            scores.append(w @ torch.stack(s))
        return torch.stack(scores).float()


def test_scores_equal_the_equations(benchmark, model_and_loader):
    model, loader = model_and_loader
    batch = loader.load(benchmark.tasks[1].ids["train"][:8])
    torch.testing.assert_close(model.eval()(batch).score, Oracle(model).scores(batch))


def test_the_loss_with_erasing_equals_the_equations(model_and_loader, monkeypatch):
    model, loader = model_and_loader
    batch, erased = loader.load(range(8)), []
    monkeypatch.setattr(
        cm_att_erase,
        "with_erased_pairs",
        lambda *a: erased.append(with_erased_pairs(*a)) or erased[0],
    )
    with evaluating(model):
        model.training, model.task_progress = True, 0.5  # erasing, but no dropout
        loss = model.loss(batch) - model.attribute_loss(model(batch), batch)
    s = Oracle(model).scores(erased[0]).view(7, 8)
    hinges = [
        (0.2 + s[wrong] - s[right]).relu() for right, wrong in [(0, 1), (0, 2), (3, 4), (5, 6)]
    ]
    torch.testing.assert_close(loss, sum(hinges))
