"""Weights that others have trained: GloVe, ImageNet ResNets and BERT encoders."""
