#!/usr/bin/python3
"""validate.py SCHEMA FILE...: prints a line for each fault, and exits 1 if any.

A key that the schema does not describe is a fault here, so that none is added without it.
"""
import json
import sys

from jsonschema import Draft7Validator


def close(node):
    if "type" in node and "properties" in node:
        node.setdefault("additionalProperties", False)
    return node


with open(sys.argv[1], encoding="utf-8") as file:
    schema = json.load(file, object_hook=close)
Draft7Validator.check_schema(schema)
validator = Draft7Validator(schema)
faults = 0
for name in sys.argv[2:]:
    with open(name, encoding="utf-8") as file:
        for error in validator.iter_errors(json.load(file)):
            faults += 1
            print(f"{name}: {'/'.join(map(str, error.absolute_path))}: {error.message[-300:]}")
sys.exit(1 if faults else 0)
