"""Public names of this family."""

from ._attention_grad import AttentionGradTiling, flash_attention_grad

__all__ = ["AttentionGradTiling", "flash_attention_grad"]
