"""Builds the JSON Schema of epic.toml, for editors."""

import json
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from epicgate.config.model import Config


class _ForToml(GenerateJsonSchema):
    """Leaves nulls out of the schema, since TOML has none, and titles, since keys have names."""

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        if schema.get("default") in (None, "", ()):
            return self.generate_inner(schema["schema"])
        return super().default_schema(schema)

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def dataclass_schema(self, schema: core_schema.DataclassSchema) -> JsonSchemaValue:
        return super().dataclass_schema(schema) | {"description": schema["cls"].__doc__}


def json_schema() -> dict[str, Any]:
    generated = TypeAdapter(Config).json_schema(
        schema_generator=_ForToml, ref_template="#/definitions/{model}"
    )
    # Draft 7 is the newest that every TOML editor reads.
    generated["definitions"] = generated.pop("$defs")
    return {"$schema": "http://json-schema.org/draft-07/schema#", **generated, "title": "epic.toml"}


def schema_text() -> str:
    return json.dumps(json_schema(), indent=2) + "\n"
