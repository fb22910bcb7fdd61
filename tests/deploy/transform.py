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

template = yaml_parse(Path(sys.argv[1]).read_text(encoding="utf-8"))
template["Globals"]["Function"]["CodeUri"] = "s3://artifacts/bundle.zip"
values = {name: str(rule["Default"]) for name, rule in template["Parameters"].items()}
values |= json.loads(sys.argv[2])
pseudo = {"AWS::StackName": "memory", "AWS::Region": "us-east-1", "AWS::AccountId": "123456789012"}
expanded = expand_language_extensions(template, values | pseudo, enabled=True).expanded_template
print(json.dumps(Translator({}, Parser()).translate(json.loads(json.dumps(expanded)), values)))
