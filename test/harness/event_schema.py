"""Holds events against config/event.schema.json."""

import functools
import json
from collections.abc import Callable
from typing import Any

import fastjsonschema

from harness.workspace import REPOSITORY

SCHEMA = json.loads((REPOSITORY / "config" / "event.schema.json").read_text())


@functools.cache
def _validator() -> Callable[[Any], Any]:
    """The schema leaves room for later fields and ops. Today's must all be in it."""
    properties = SCHEMA["properties"] | {"op": {"enum": SCHEMA["properties"]["op"]["examples"]}}
    strict = SCHEMA | {"properties": properties, "additionalProperties": False}
    validator: Callable[[Any], Any] = fastjsonschema.compile(strict)
    return validator


def validate(event: Any) -> None:
    try:
        _validator()(event)
    except fastjsonschema.JsonSchemaException as error:
        raise AssertionError(f"{error} in {str(event)[:500]}") from None
