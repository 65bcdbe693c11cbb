"""Real models of a few thousand random weights, and images to give them."""

import io
import string

import numpy as np
import torch
import transformers
from PIL import Image


def text_model(folder, dimension, seed=0, letters=""):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.ascii_lowercase, *string.digits]
    words += letters
    words += [f"##{word}" for word in words[5:]]
    torch.manual_seed(seed)
    config = transformers.BertConfig(vocab_size=len(words), **_sizes(dimension))
    transformers.BertModel(config).save_pretrained(folder)
    transformers.BertTokenizer(vocab={word: n for n, word in enumerate(words)}).save_pretrained(folder)
    return str(folder)


def image_model(folder):
    """A classifier's checkpoint, which has no weights for the pooler."""
    torch.manual_seed(0)
    config = transformers.ViTConfig(image_size=16, patch_size=8, **_sizes(12))
    transformers.ViTForImageClassification(config).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(
        '{"image_processor_type": "BitImageProcessor", "size": {"shortest_edge": 16}, "crop_size": 16}'
    )
    return str(folder)


def patch_model(folder):
    torch.manual_seed(0)
    transformers.Dinov2Model(transformers.Dinov2Config(patch_size=4, **_sizes(16))).save_pretrained(folder)
    transformers.BitImageProcessorPil(size={"shortest_edge": 16}, crop_size=16).save_pretrained(folder)
    return str(folder)


def detector(folder):
    """It finds one cat in the middle quarter of any image."""
    names = {0: "dog", 1: "cat"}
    config = transformers.YolosConfig(
        image_size=[32, 32], num_detection_tokens=1, id2label=names, **_sizes(8)
    )
    model = transformers.YolosForObjectDetection(config).requires_grad_(False)
    for head in (model.class_labels_classifier, model.bbox_predictor):
        head.layers[-1].weight.zero_()
    model.class_labels_classifier.layers[-1].bias[1] = 3
    model.save_pretrained(folder)
    transformers.YolosImageProcessorPil(size={"height": 32, "width": 32}).save_pretrained(folder)
    return str(folder)


def _sizes(dimension):
    return {
        "hidden_size": dimension,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "intermediate_size": 8,
    }


def noise(seed, size=(24, 24)):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (*size[::-1], 3), np.uint8))


def saved(image, format="PNG", **options):
    content = io.BytesIO()
    image.save(content, format, **options)
    return content.getvalue()


def word_model(folder):
    """A word's vector does not depend on its place, so that a few labels can teach a head the word."""
    model = transformers.BertModel.from_pretrained(text_model(folder, 32)).requires_grad_(False)
    model.embeddings.position_embeddings.weight.zero_()
    model.save_pretrained(folder)
    return str(folder)


def tagger(folder):
    """It takes the word `q` for a person, `z` for a place, and nothing else for anything."""
    text_model(folder, 8)
    vocabulary = transformers.AutoTokenizer.from_pretrained(folder).get_vocab()
    names = dict(enumerate(["O", "B-PER", "B-LOC"]))
    config = transformers.BertConfig(vocab_size=len(vocabulary), id2label=names, **_sizes(8))
    model = transformers.BertForTokenClassification(config).requires_grad_(False)
    words = model.bert.embeddings.word_embeddings.weight
    words[:] = torch.eye(8)[0]
    words[[vocabulary["q"], vocabulary["z"]]] = torch.eye(8)[1:3]
    model.classifier.weight[:] = 2 * torch.eye(8)[:3]
    model.save_pretrained(folder)
    return str(folder)
