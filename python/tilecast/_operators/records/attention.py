"""Attention."""

from __future__ import annotations

from tilecast import ops
from tilecast._operators import vector_spaces
from tilecast._operators.attention_reader import attention
from tilecast._operators.record import OperatorRecord, Space

ATTENTION = Space("aic", vector_spaces.attention_space)

RECORDS: tuple[OperatorRecord, ...] = (
    OperatorRecord(
        ops.flash_attention,
        ATTENTION,
        {
            "FusedInferAttentionScore FlashAttentionScore FlashAttention": attention,
            "PromptFlashAttention IncreFlashAttention": attention,
        },
    ),
)
