"""Operators that only move data."""

from __future__ import annotations

from tilecast._operators.record import OperatorRecord

RECORDS: tuple[OperatorRecord, ...] = ()
