"""How RoBERTa, DistilBERT and MPNet differ from BERT, in their network and in their files."""

import dataclasses
from collections.abc import Mapping

# Our names for the parts of a layer, and those of Hugging Face's checkpoints.
_BERT_PARTS = {
    "query": "attention.self.query",
    "key": "attention.self.key",
    "value": "attention.self.value",
    "mix": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "widen": "intermediate.dense",
    "narrow": "output.dense",
    "output_norm": "output.LayerNorm",
}
_DISTILBERT_PARTS = {
    "query": "attention.q_lin",
    "key": "attention.k_lin",
    "value": "attention.v_lin",
    "mix": "attention.out_lin",
    "attention_norm": "sa_layer_norm",
    "widen": "ffn.lin1",
    "narrow": "ffn.lin2",
    "output_norm": "output_layer_norm",
}
_MPNET_PARTS = _BERT_PARTS | {
    "query": "attention.attn.q",
    "key": "attention.attn.k",
    "value": "attention.attn.v",
    "mix": "attention.attn.o",
    "attention_norm": "attention.LayerNorm",
}
_DISTILBERT_KEYS = {
    "hidden_size": "dim",
    "intermediate_size": "hidden_dim",
    "num_attention_heads": "n_heads",
    "num_hidden_layers": "n_layers",
    "hidden_act": "activation",
}


@dataclasses.dataclass(frozen=True)
class Variant:
    prefix: str  # of the tensors' names, in the checkpoint of a model with a head
    parts: Mapping[str, str]
    layers: str = "encoder.layer"
    # The keys of config.json that it names otherwise than BERT does.
    config_keys: Mapping[str, str] = dataclasses.field(default_factory=dict)
    token_types: bool = True
    positions_after_padding: bool = False  # the first position is the padding token's id + 1
    relative_bias: bool = False
    attention_output_dropout: bool = True


_ROBERTA = Variant("roberta.", _BERT_PARTS, positions_after_padding=True)
# By the `model_type` in config.json.
VARIANTS = {
    "bert": Variant("bert.", _BERT_PARTS),
    "roberta": _ROBERTA,
    "xlm-roberta": _ROBERTA,
    "distilbert": Variant(
        "distilbert.",
        _DISTILBERT_PARTS,
        layers="transformer.layer",
        config_keys=_DISTILBERT_KEYS,
        token_types=False,
        attention_output_dropout=False,
    ),
    "mpnet": Variant(
        "mpnet.", _MPNET_PARTS, token_types=False, positions_after_padding=True, relative_bias=True
    ),
}
