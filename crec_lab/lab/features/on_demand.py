"""An extractor whose pretrained model is loaded only when a store lacks something."""

import json
from functools import cache, partial
from typing import Any

from crec_lab import __version__
from crec_lab.lab.features import Extractor, make_extractor, pretrained_name
from crec_lab.lab.features.feature_options import FeatureOptions
from crec_lab.lab.features.hub import model_digest
from crec_lab.lab.support.digests import digest, remembered


class OnDemand:
    """What a model says of itself is kept in the cache, under the digest of its files."""

    def __init__(self, options: FeatureOptions) -> None:
        arguments = options.features, options.weights, options.grid, options.image_size
        self.load: Any = cache(partial(make_extractor, *arguments, options.device))
        self.model = pretrained_name(options.features)
        if files := self.model and model_digest(self.model):
            key = digest(__version__, files, arguments)
            described = json.loads(remembered(key, lambda: _describe(self.load())))
        else:
            described = json.loads(_describe(self.load()))
        self.identity, self.caveats, self.kind, self.grid, self.channels = described
        self.files = self.model and model_digest(self.model)  # they may have been downloaded now


def _describe(extractor: Extractor) -> str:
    kind = getattr(extractor, "kind", "")  # a model that reads texts has one
    return json.dumps(
        [extractor.identity, extractor.caveats, kind, extractor.grid, extractor.channels]
    )
