"""Holds requests and answers against GitHub's published OpenAPI description."""

import json
import re
import subprocess
from functools import cache

from tests.rig.toolchains import github_description, node_modules, toolchain_env

VALIDATE = """
const ajv = new (require("ajv"))({strict: false, validateFormats: false, inlineRefs: false, validateSchema: false});
const {schemas, cases} = JSON.parse(require("fs").readFileSync(0));
ajv.addSchema({definitions: schemas}, "api");
for (const [what, schema, values] of cases) {
  const valid = ajv.compile(schema);
  for (const value of values) if (!valid(value)) console.log(what, JSON.stringify(valid.errors));
}
"""
PLAIN = {"string": "x", "integer": 1, "number": 1, "boolean": False, "array": []}


@cache
def description():
    """The first call may need the network."""
    return json.loads(github_description()), node_modules("ajv"), toolchain_env("node")


def resolved(node):
    while "$ref" in node:
        reference, node = node["$ref"], description()[0]
        for key in reference.split("/")[1:]:
            node = node[key]
    return node


def operation(method, template):
    return description()[0]["paths"][template][method.lower()]


def answer_schema(method, template, status):
    """None where the description has no such status."""
    answer = resolved(operation(method, template)["responses"].get(str(status), {}))
    return answer.get("content", {}).get("application/json", {}).get("schema")


def filled(schema, value):
    """`value`, with a stand-in for each required field that it leaves out."""
    schema = resolved(schema)
    if isinstance(value, list):
        return [filled(schema["items"], each) for each in value]
    if not isinstance(value, dict) or "properties" not in schema:
        return value
    fields = schema["properties"]
    given = {name: filled(fields[name], each) for name, each in value.items()}
    return {name: _least(fields[name]) for name in schema.get("required", ()) if name not in given} | given


def _least(schema):
    schema = resolved(schema)
    if "enum" in schema:
        return schema["enum"][0]
    return None if schema.get("nullable") else PLAIN[kind] if (kind := schema["type"]) in PLAIN else filled(schema, {})


class Exchanges:
    def __init__(self):
        description()
        self.faults, self._cases = [], {}

    def note_request(self, method, template, query, body):
        known = operation(method, template)
        parameters = {each["name"]: each["schema"] for each in map(resolved, known["parameters"])}
        for name, value in query.items():
            if name not in parameters:
                self.faults.append(f"{method} {template} has no parameter {name}")
            else:
                typed = int(value) if re.fullmatch(r"\d+", value) and parameters[name]["type"] == "integer" else value
                self._note(f"{template}?{name}", parameters[name], typed)
        if body is not None or "requestBody" in known:
            schema = known["requestBody"]["content"]["application/json"]["schema"]
            self._note(f"{method} {template}", schema | {"additionalProperties": False}, body)

    def answer(self, method, template, status, value):
        """Returns it complete. A field that the description lacks is a KeyError."""
        schema = answer_schema(method, template, status)
        self._note(f"{status} of {method} {template}", schema, complete := filled(schema, value))
        return complete

    def all_faults(self):
        schemas = {}

        def as_json_schema(node):
            if isinstance(node, list):
                return [as_json_schema(each) for each in node]
            if not isinstance(node, dict):
                return node
            if "$ref" in node:
                if (name := node["$ref"].rpartition("/")[2]) not in schemas:
                    schemas[name] = {}
                    schemas[name] = as_json_schema(resolved(node))
                return {"$ref": f"api#/definitions/{name}"}
            plain = {key: as_json_schema(each) for key, each in node.items() if key not in ("nullable", "example")}
            return {"anyOf": [{"type": "null"}, plain]} if node.get("nullable") else plain

        cases = [(what, as_json_schema(schema), values) for what, (schema, values) in self._cases.items()]
        _, modules, env = description()
        given = json.dumps({"schemas": schemas, "cases": cases})
        env = env | {"NODE_PATH": str(modules)}
        found = subprocess.check_output(["node", "-e", VALIDATE], input=given, env=env, text=True) if cases else ""
        return [*self.faults, *found.splitlines()]

    def _note(self, what, schema, value):
        if value not in (values := self._cases.setdefault(what, (schema, []))[1]):
            values.append(value)
