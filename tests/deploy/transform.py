"""Prints the template as CloudFormation's two transforms leave it. It runs in SAM's environment.

Usage: transform.py TEMPLATE PARAMETERS_AS_JSON
"""

import json
import sys
from pathlib import Path

from samcli.lib.cfn_language_extensions.sam_integration import expand_language_extensions
from samcli.yamlhelper import yaml_parse
from samtranslator.parser.parser import Parser
from samtranslator.translator.translator import Translator


def rewrapped(node):
    """SAM's copy of the first transform drops an Fn::Sub that it can only partly resolve."""
    if isinstance(node, dict) and "Fn::Sub" not in node:
        return {key: rewrapped(value) for key, value in node.items()}
    if isinstance(node, list):
        return [rewrapped(item) for item in node]
    return {"Fn::Sub": node} if isinstance(node, str) and "${" in node else node


template = yaml_parse(Path(sys.argv[1]).read_text(encoding="utf-8"))
template["Globals"]["Function"]["CodeUri"] = "s3://artifacts/bundle.zip"
for name, value in json.loads(sys.argv[2]).items():
    template["Parameters"][name]["Default"] = value  # checkov goes by the defaults
values = {name: str(rule["Default"]) for name, rule in template["Parameters"].items()}
pseudo = {"AWS::StackName": "memory", "AWS::Region": "us-east-1", "AWS::AccountId": "123456789012"}
expanded = expand_language_extensions(template, values | pseudo, enabled=True).expanded_template
print(json.dumps(Translator({}, Parser()).translate(rewrapped(expanded), values), indent=1))
