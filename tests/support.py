"""Short ways to make what the passes take."""

from dataclasses import replace

import torch

from cskspec.engine.model import load_model
from cskspec.errors import Location
from cskspec.prompts.encoder import Encoder
from cskspec.spec.entry import ROLES, Entry, Span
from cskspec.storage.checkpoint import locate


def loaded(folder):
    model = load_model(locate(str(folder)), torch.device("cpu"))
    return model, Encoder(model)


def entry(text, *roles, kind="completion", **fields):
    """`roles` are the words of the subject, the verb and the object, as far as given."""
    spans = {
        role: Span(text.index(word), text.index(word) + len(word)) for role, word in zip(ROLES, roles, strict=False)
    }
    return replace(Entry("fix", kind, text, Location("spec.yaml"), spans), **fields)


def statement(text, label=None, **fields):
    """Its first, second and last word are its roles."""
    words = text.split()
    return entry(text, words[0], words[1], words[-1], kind="statement", label=label, **fields)
