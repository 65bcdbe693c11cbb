"""Runs a Hugging Face model on texts."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from nextpick_worker.models.embedders.files import ModelFiles
from nextpick_worker.models.embedders.weights import load_whole

_DEFAULT_TOKENS = 512
# What transformers gives as the length of a model that states none is far above this.
_BELIEVABLE_TOKENS = 10**7
_BATCH_TOKENS = 16_384
# A tokenizer reads the whole text before it cuts it, at some hundred bytes of memory a character.
_CHARACTERS_PER_TOKEN = 32


class SentenceNetwork:
    """The vectors that `SentenceTransformer.encode` gives."""

    batch_size = 32

    def __init__(self, files: ModelFiles, remote_code: bool) -> None:
        from sentence_transformers import SentenceTransformer

        self.model: Any = SentenceTransformer(
            str(files.folder),
            device="cpu",
            trust_remote_code=remote_code,
            # A model's own code may lie in another repository.
            local_files_only=not remote_code,
            model_kwargs={"use_safetensors": True, "dtype": torch.float32},
        )
        self.tokenizer: Any = getattr(self.model, "tokenizer", None)
        if (inner := self.model.transformers_model) is not None:
            # sentence-transformers does not say which weights it had to make up.
            subfolder = (files.json("modules.json") or [{"path": ""}])[0]["path"]
            load_whole(type(inner), files.folder / subfolder, config=inner.config)
            if self.tokenizer is not None and not self.tokenizer.pad_token:
                self.tokenizer.pad_token = self.tokenizer.eos_token
            if self.model.max_seq_length > _BELIEVABLE_TOKENS:
                self.model.max_seq_length = _DEFAULT_TOKENS
        self.length = int(min(self.model.max_seq_length or math.inf, _BELIEVABLE_TOKENS))
        self.dimension: int = self(["probe"]).shape[1]

    def __call__(self, texts: Sequence[str]) -> Tensor:
        cut: list[Any] = [text[: self.length * _CHARACTERS_PER_TOKEN] for text in texts]
        longest = min(self.length, max(map(len, cut)))
        if list(self.model.modalities) != ["text"]:
            # Otherwise a text that looks like an image's address would be fetched.
            cut = [{"text": text} for text in cut]
        vectors: Tensor = self.model.encode(
            cut,
            batch_size=max(1, _BATCH_TOKENS // longest),
            convert_to_tensor=True,
            show_progress_bar=False,
        )
        return vectors


class PooledTransformer:
    """How release 0.1 embedded, for the spaces that it began: by the first token, the last or their mean."""

    batch_size = 32

    def __init__(self, files: ModelFiles, remote_code: bool) -> None:
        from transformers import AutoModel, AutoTokenizer

        whole, _ = load_whole(AutoModel, files.folder, trust_remote_code=remote_code)
        self.model = (whole.get_encoder() if whole.config.is_encoder_decoder else whole).float()
        self.tokenizer = AutoTokenizer.from_pretrained(
            files.folder, padding_side="right", trust_remote_code=remote_code
        )
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        self.length = files.json("sentence_bert_config.json").get("max_seq_length") or min(
            self.tokenizer.model_max_length, _DEFAULT_TOKENS
        )
        pooling = files.json("1_Pooling/config.json")
        self._first = pooling.get("pooling_mode_cls_token") or pooling.get("pooling_mode") == "cls"
        self._last = pooling.get("pooling_mode_lasttoken") or pooling.get("pooling_mode") == "lasttoken"
        self.dimension: int = self(["probe"]).shape[1]

    @torch.inference_mode()
    def __call__(self, texts: Sequence[str]) -> Tensor:
        cut = [text[: self.length * _CHARACTERS_PER_TOKEN] for text in texts]
        batch = self.tokenizer(
            cut, padding=True, truncation=True, max_length=self.length, return_tensors="pt"
        ).to(self.model.device)
        states: Tensor = self.model(**batch).last_hidden_state
        mask: Tensor = batch["attention_mask"]
        if self._first:
            return states[:, 0]
        if self._last:
            return states[torch.arange(len(states)), mask.sum(1) - 1]
        return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
