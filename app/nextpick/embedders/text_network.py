"""Runs a Hugging Face model on windows of text."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from nextpick.embedders.files import ModelFiles
from nextpick.embedders.weights import load_whole
from nextpick.standalone.texts import CHARACTERS_PER_TOKEN, Windows, split_text

_DEFAULT_TOKENS = 512
# What transformers gives as the length of a model that states none is far above this.
_BELIEVABLE_TOKENS = 10**7
_PROMPT_NAMES = {"query": ("query",), "document": ("document", "passage", "corpus")}


class TextNetwork:
    """For a window, the vector that `SentenceTransformer.encode` gives."""

    batch_size = 4096
    probes = (
        "Yes",
        "My card has not arrived, and I ordered it 3 weeks ago. Où est-elle ?",
        "We measured how often people chose the default, in four trials with 1,200 adults. " * 3,
    )

    def __init__(self, files: ModelFiles, remote_code: bool) -> None:
        from tokenizers import Tokenizer

        self.embedder = files.embedder
        build = PlainPooling if self.embedder.pooling == "plain" else _sentence_transformer
        self.model: Any = build(files, remote_code).eval()
        self.tokenizer: Any = getattr(self.model, "tokenizer", None)
        self.length = int(min(self.model.max_seq_length or math.inf, _BELIEVABLE_TOKENS))
        self.splitter: Any = None
        """A tokenizer that neither cuts nor pads, and that threads may share."""
        if backend := getattr(self.tokenizer, "backend_tokenizer", None):
            self.splitter = Tokenizer.from_str(backend.to_str())
            self.splitter.no_truncation()
            self.splitter.no_padding()
        self._windows = {task: self._window(task) for task in _PROMPT_NAMES}
        self.dimension: int = self(self.probes[:1]).shape[1]

    def prompt(self, task: str) -> str:
        prompts = self.model.prompts
        names = [*(_PROMPT_NAMES[task] if self.embedder.prompts else ()), self.model.default_prompt_name]
        return next((prompts[name] for name in names if prompts.get(name)), "")

    def window(self, task: str) -> int:
        """How many of a text's tokens fit beside the prompt and the model's own."""
        return self._windows[task]

    def _window(self, task: str) -> int:
        taken = len(self.splitter.encode(self.prompt(task))) if self.splitter else 0
        return max(1, self.length - taken)

    def split(self, text: str, task: str) -> Windows:
        if self.splitter is not None:
            return split_text(self.splitter, self.window(task), self.embedder.max_tokens, text)
        start = text[: self.length * CHARACTERS_PER_TOKEN]
        return Windows([start], [min(self.length, 1 + len(start) // 4)], len(start) < len(text))

    def features(self, windows: Sequence[str], task: str) -> dict[str, Any]:
        inputs: list[Any] = list(windows)
        if list(self.model.modalities) != ["text"]:
            # Otherwise a text that looks like an image's address would be fetched.
            inputs = [{"text": text} for text in inputs]
        return dict(self.model.preprocess(inputs, prompt=self.prompt(task) or None, **self._route(task)))

    def vectors(self, features: dict[str, Any], task: str) -> Tensor:
        vectors: Tensor = self.model(features, **self._route(task))["sentence_embedding"]
        return vectors[:, : self.model.truncate_dim]

    def _route(self, task: str) -> dict[str, str]:
        return {"task": task} if self.embedder.prompts else {}

    @torch.inference_mode()
    def __call__(self, windows: Sequence[str], task: str = "document") -> Tensor:
        device, features = next(self.model.parameters()).device, self.features(windows, task)
        placed = {name: one.to(device) for name, one in features.items() if isinstance(one, Tensor)}
        return self.vectors(features | placed, task)


def _sentence_transformer(files: ModelFiles, remote_code: bool) -> Any:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(
        str(files.folder),
        device="cpu",
        trust_remote_code=remote_code,
        # A model's own code may lie in another repository.
        local_files_only=not remote_code,
        model_kwargs={"use_safetensors": True, "dtype": torch.float32},
    )
    if (inner := model.transformers_model) is not None:
        # sentence-transformers does not say which weights it had to make up.
        subfolder = (files.json("modules.json") or [{"path": ""}])[0]["path"]
        load_whole(type(inner), files.folder / subfolder, config=inner.config)
        if (tokenizer := getattr(model, "tokenizer", None)) is not None and not tokenizer.pad_token:
            tokenizer.pad_token = tokenizer.eos_token
        if model.max_seq_length > _BELIEVABLE_TOKENS:
            model.max_seq_length = _DEFAULT_TOKENS
    return model


class PlainPooling(torch.nn.Module):
    """A transformer's first state, its last or their mean, with the interface of a `SentenceTransformer`."""

    modalities, default_prompt_name, truncate_dim = ("text",), None, None

    def __init__(self, files: ModelFiles, remote_code: bool) -> None:
        from transformers import AutoModel, AutoTokenizer

        super().__init__()
        whole, _ = load_whole(AutoModel, files.folder, trust_remote_code=remote_code)
        self.transformers_model = (whole.get_encoder() if whole.config.is_encoder_decoder else whole).float()
        self.tokenizer = AutoTokenizer.from_pretrained(
            files.folder, padding_side="right", trust_remote_code=remote_code
        )
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        self.max_seq_length = files.json("sentence_bert_config.json").get("max_seq_length") or min(
            self.tokenizer.model_max_length, _DEFAULT_TOKENS
        )
        self.prompts: dict[str, str] = {}
        pooling = files.json("1_Pooling/config.json")
        self._first = pooling.get("pooling_mode_cls_token") or pooling.get("pooling_mode") == "cls"
        self._last = pooling.get("pooling_mode_lasttoken") or pooling.get("pooling_mode") == "lasttoken"

    def preprocess(self, texts: list[str], prompt: None) -> Any:
        length = self.max_seq_length
        return self.tokenizer(texts, padding=True, truncation=True, max_length=length, return_tensors="pt")

    def forward(self, features: dict[str, Tensor]) -> dict[str, Tensor]:
        states, mask = self.transformers_model(**features).last_hidden_state, features["attention_mask"]
        if self._first:
            return {"sentence_embedding": states[:, 0]}
        if self._last:
            return {"sentence_embedding": states[torch.arange(states.size(0)), mask.sum(1) - 1]}
        return {"sentence_embedding": (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)}
