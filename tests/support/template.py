"""template.yaml as CloudFormation would resolve it, with made-up names for what it creates."""

import json
import re
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from cfnlint.decode import cfn_yaml

CHECKOUT = Path(__file__).parents[2]
TEMPLATE = CHECKOUT / "template.yaml"
FUNCTIONS = ("ApiFunction", "StreamFunction", "ExtractFunction", "SweepFunction", "MigrateFunction")
EVERY_OPTION = {
    "AllowedOrigins": "https://a.example,https://b.example",
    "AlarmEmail": "ops@example.com",
    "Archive": "true",
    "Bedrock": "true",
    "EmbeddingProvider": "bedrock",
    "SnapStart": "true",
}
KMS_KEY = "arn:aws:kms:us-east-1:123456789012:key/0a1b2c3d-0000-4000-8000-0123456789ab"
COMPANY_OPTIONS = {
    "SubnetIds": "subnet-0a1,subnet-0b2",
    "SecurityGroupIds": "sg-0c3",
    "KmsKeyArn": KMS_KEY,
    "PermissionsBoundaryArn": "arn:aws:iam::123456789012:policy/teams/boundary",
}
REGION, ACCOUNT = "us-east-1", "123456789012"
_NOTHING = object()


@cache
def source():
    return json.loads(json.dumps(cfn_yaml.load(str(TEMPLATE))))


def sample_event(name):
    return json.loads((CHECKOUT / f"infra/events/{name}.json").read_text(encoding="utf-8"))


class Stack:
    """Keyword arguments are the template's parameters. `template` may be a transformed one."""

    def __init__(self, template=None, name="memory", **options):
        template = template or source()
        self.name = name
        self._declared = template["Resources"]
        self._conditions = template["Conditions"]
        self._values = {key: str(rule["Default"]) for key, rule in template["Parameters"].items()}
        self._values |= options | {
            "AWS::AccountId": ACCOUNT,
            "AWS::NoValue": _NOTHING,
            "AWS::Partition": "aws",
            "AWS::Region": REGION,
            "AWS::StackName": name,
            "AWS::URLSuffix": "amazonaws.com",
        }
        self._globals = self._resolve(template.get("Globals", {}).get("Function", {}))
        self.resources = self._present(self._declared)
        self.outputs = self._present(template["Outputs"])

    def __getitem__(self, name):
        return self.resources[name].get("Properties", {})

    def of_type(self, kind):
        return [self[name] for name, found in self.resources.items() if found["Type"] == kind]

    def environment(self, function):
        shared = self._globals.get("Environment", {}).get("Variables", {})
        return shared | self[function]["Environment"]["Variables"]

    def statements(self, function):
        role = self[self[function]["Role"].removeprefix("arn:")]
        policies = [*map(self.__getitem__, role["ManagedPolicyArns"]), *role.get("Policies", [])]
        return [each for policy in policies for each in policy["PolicyDocument"]["Statement"]]

    def grants(self, function):
        """Every (action, resource) that the function's role allows."""
        return {
            (action, resource)
            for statement in self.statements(function)
            for action in _listed(statement["Action"])
            for resource in _listed(statement["Resource"])
        }

    def allows(self, function, action, resource):
        return any(a == action and fnmatchcase(resource, r) for a, r in self.grants(function))

    def _present(self, section):
        kept = (
            n for n, v in section.items() if "Condition" not in v or self._holds(v["Condition"])
        )
        return {name: self._resolve(section[name]) for name in kept}

    def _holds(self, condition):
        return self._resolve(self._conditions[condition])

    def _resolve(self, node):
        match node:
            case {"Ref": name}:
                return self._reference(name)
            case {"Fn::GetAtt": path}:
                return self._reference(path if isinstance(path, str) else ".".join(path))
            case {"Fn::Sub": str(text)}:
                return re.sub(r"\$\{(.+?)\}", lambda found: self._reference(found[1]), text)
            case {"Fn::Sub": [text, given]}:
                for name, value in self._resolve(given).items():
                    text = text.replace(f"${{{name}}}", value)
                return self._resolve({"Fn::Sub": text})
            case {"Fn::If": [condition, yes, no]}:
                return self._resolve(yes if self._holds(condition) else no)
            case {"Fn::Equals": [left, right]}:
                return self._resolve(left) == self._resolve(right)
            case {"Fn::And": conditions}:
                return all(map(self._resolve, conditions))
            case {"Fn::Not": [condition]}:
                return not self._resolve(condition)
            case {"Fn::Split": [separator, text]}:
                return self._resolve(text).split(separator)
            case dict():
                resolved = {key: self._resolve(value) for key, value in node.items()}
                return {key: value for key, value in resolved.items() if value is not _NOTHING}
            case list():
                return [item for item in map(self._resolve, node) if item is not _NOTHING]
        return node

    def _reference(self, path):
        """A resource goes by its logical id, and its ARN is `arn:` and that."""
        if path in self._values:
            return self._values[path]
        name, _, attribute = path.partition(".")
        condition = self._declared.get(name, {}).get("Condition")
        assert not condition or self._holds(condition), f"{name} is used but not created"
        return f"arn:{name}" if attribute == "Arn" else path


def _listed(value):
    return value if isinstance(value, list) else [value]
