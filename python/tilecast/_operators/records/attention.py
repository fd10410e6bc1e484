"""Attention."""

from __future__ import annotations

from tilecast import ops
from tilecast._operators.readers.attention import attention, attention_grad
from tilecast._operators.record import OperatorRecord, Space
from tilecast._operators.spaces.attention import attention_grad_space, attention_space
from tilecast.ops._attention_grad import flash_attention_grad

RECORDS: tuple[OperatorRecord, ...] = (
    OperatorRecord(
        ops.flash_attention,
        Space("aic", attention_space),
        {
            "FusedInferAttentionScore FlashAttentionScore FlashAttention": attention,
            "PromptFlashAttention IncreFlashAttention": attention,
        },
    ),
    OperatorRecord(
        flash_attention_grad,
        Space("aic", attention_grad_space),
        {"FlashAttentionScoreGrad FlashAttentionGrad": attention_grad},
    ),
)
