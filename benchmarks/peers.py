"""The same networks in PyTorch, written for speed."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

BUCKET_WASTE = 1.3  # a bucket's longest sequence is at most about this many times its shortest
_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class _BiLSTM(nn.ModuleList):
    """Each direction is a fused LSTM of its own, the backward one on reversed sequences.

    That keeps padding out of the states without `pack_padded_sequence`, which is far slower on a
    CPU.
    """

    def __init__(self, lstm: Mapping[str, Any]) -> None:
        inputs, hidden = len(lstm["forward_input"]), len(lstm["forward_state"])
        super().__init__(nn.LSTM(inputs, hidden) for _ in range(2))
        for layer, name in zip(self, ("forward", "backward"), strict=True):
            values = (lstm[f"{name}_input"].T, lstm[f"{name}_state"].T, *lstm[f"{name}_biases"])
            for parameter, value in zip(layer.parameters(), values, strict=True):
                parameter.data.copy_(torch.tensor(value))

    def forward(
        self, rows: Tensor, starts: np.ndarray, length: np.ndarray
    ) -> tuple[Tensor, Tensor]:
        """The states [steps, sequences, 2H], and which of them are padding."""
        step = np.arange(length.max())[:, None]
        ahead, back = np.minimum(step, length - 1), np.maximum(length - 1 - step, 0)
        forward, backward = (
            layer(nn.functional.embedding(_on(rows, starts + at), rows))[0]
            for layer, at in zip(self, (ahead, back), strict=True)
        )
        backward = backward.gather(0, _on(rows, back)[..., None].expand_as(backward))
        return torch.cat([forward, backward], dim=-1), _on(rows, step >= length)[..., None]


class _Level(nn.Module):
    """A BiLSTM with attention, over length buckets."""

    def __init__(self, lstm: Mapping[str, Any], attention: Mapping[str, Any]) -> None:
        super().__init__()
        self.lstm = _BiLSTM(lstm)
        self.projection = _linear(attention["projection"])
        self.context = _linear(attention["context"])

    def forward(self, rows: Tensor, lengths: np.ndarray) -> Tensor:
        """One vector for each of the sequences that lie end to end in `rows`."""
        starts, order = np.cumsum(lengths) - lengths, np.argsort(lengths)
        # On a GPU, and for a few sequences, more calls cost more than padding does.
        waste = 4 if rows.is_cuda or len(lengths) < 32 else BUCKET_WASTE
        bucket = np.log(np.maximum(lengths[order], 8)) // np.log(waste)
        pooled = []
        for members in np.split(order, np.flatnonzero(np.diff(bucket)) + 1):
            states, is_padding = self.lstm(rows, starts[members], lengths[members])
            scores = self.context(self.projection(states).tanh())
            weights = scores.masked_fill(is_padding, -1e9).softmax(0)
            pooled.append((weights * states).sum(0))
        return torch.cat(pooled)[_on(rows, np.argsort(order))]


class HAN(nn.Module):
    def __init__(self, params: Mapping[str, Any], dropout: float) -> None:
        super().__init__()
        self.embedding = nn.Embedding.from_pretrained(torch.tensor(params["embedding"]), False)
        self.dropout = nn.Dropout(dropout)
        self.words = _Level(params["word_lstm"], params["word_attention"])
        self.sentences = _Level(params["sentence_lstm"], params["sentence_attention"])
        self.head = _linear(params["head"])

    def forward(self, tokens: Sequence[np.ndarray], lengths: Sequence[np.ndarray]) -> Tensor:
        words = self.dropout(self.embedding(_on(self.head.weight, np.concatenate(tokens))))
        sentences = self.words(words, np.concatenate(lengths))
        return self.head(self.sentences(sentences, np.array(list(map(len, lengths)))))


class SentenceBiLSTM(nn.Module):
    def __init__(self, params: Mapping[str, Any], dropout: float) -> None:
        super().__init__()
        self.embedding = nn.Embedding.from_pretrained(torch.tensor(params["embedding"]), False)
        self.dropout, self.lstm = nn.Dropout(dropout), _BiLSTM(params["lstm"])
        first, second, head = (_linear(params[name]) for name in ("first", "second", "head"))
        self.head = nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), head)

    def forward(self, tokens: Sequence[np.ndarray], lengths: Sequence[np.ndarray]) -> Tensor:
        like, sizes = self.embedding.weight, np.concatenate(lengths, dtype=np.int64)
        words = self.dropout(self.embedding(_on(like, np.concatenate(tokens))))
        owners = _on(like, np.arange(len(sizes)).repeat(sizes))
        sums = words.new_zeros(len(sizes), words.shape[1]).index_add(0, owners, words)
        counts = np.array(list(map(len, lengths)))
        means = sums / _on(like, sizes)[:, None]
        states, is_padding = self.lstm(means, np.cumsum(counts) - counts, counts)
        return self.head(states.masked_fill(is_padding, -1).max(0).values)


class _Block(nn.Module):
    def __init__(self, inputs: int, features: int) -> None:
        super().__init__()
        stride = features // inputs
        self.conv1, self.bn1 = _conv_norm(inputs, features, 3, stride)
        self.conv2, self.bn2 = _conv_norm(features, features, 3, 1)
        self.downsample = nn.Sequential(*(_conv_norm(inputs, features, 1, 2) if stride > 1 else ()))

    def forward(self, x: Tensor) -> Tensor:
        return (self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_())) + self.downsample(x)).relu_()


class ResNet(nn.Module):
    """Loads torchvision's state dicts."""

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = _conv_norm(3, 64, 7, 2)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.Sequential(_Block(max(64, width // 2), width), _Block(width, width))
            for width in (64, 128, 256, 512)
        )
        self.fc = nn.Linear(512, outputs)

    def forward(self, sheets: Tensor) -> Tensor:
        like = self.fc.weight
        mean, deviation = (torch.tensor(each, device=like.device) for each in _IMAGENET)
        x = ((sheets.to(like.device) / 255 - mean) / deviation).permute(0, 3, 1, 2)  # channels last
        x = nn.functional.max_pool2d(self.bn1(self.conv1(x.to(like.dtype))).relu_(), 3, 2, 1)
        return self.fc(self.layer4(self.layer3(self.layer2(self.layer1(x)))).mean((2, 3)))

    def fold_batch_norm(self) -> None:
        """For inference only."""
        fold = nn.utils.fuse_conv_bn_eval
        for module in list(self.modules()):
            for conv, norm in (("conv1", "bn1"), ("conv2", "bn2"), ("0", "1")):
                if isinstance(getattr(module, norm, None), nn.BatchNorm2d):
                    setattr(module, conv, fold(getattr(module, conv), getattr(module, norm)))
                    setattr(module, norm, nn.Identity())


def _conv_norm(inputs: int, features: int, size: int, stride: int) -> tuple[Any, Any]:
    return nn.Conv2d(inputs, features, size, stride, size // 2, bias=False), nn.BatchNorm2d(
        features
    )


def _linear(params: Mapping[str, Any]) -> nn.Linear:
    layer = nn.Linear(*params["kernel"].shape, bias="bias" in params)
    layer.weight.data.copy_(torch.tensor(params["kernel"].T))
    if "bias" in params:
        layer.bias.data.copy_(torch.tensor(params["bias"]))
    return layer


def _on(like: Tensor, array: np.ndarray) -> Tensor:
    return torch.tensor(array, device=like.device)
