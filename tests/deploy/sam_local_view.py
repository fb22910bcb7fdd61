"""Prints what `sam local` would serve, and give each container. It runs in SAM's environment.

Usage: sam_local_view.py TEMPLATE ENV_VARS_FILE
"""

import json
import sys
from pathlib import Path

from samcli.lib.providers.api_provider import ApiProvider
from samcli.lib.providers.sam_function_provider import SamFunctionProvider
from samcli.lib.providers.sam_stack_provider import SamLocalStackProvider
from samcli.local.lambdafn.env_vars import EnvironmentVariables

stacks, _ = SamLocalStackProvider.get_stacks(sys.argv[1])
overrides = json.loads(Path(sys.argv[2]).read_text(encoding="utf-8"))["Parameters"]
environments = {
    function.name: EnvironmentVariables(
        variables=function.environment["Variables"], override_values=overrides
    ).resolve()
    for function in SamFunctionProvider(stacks).get_all()
}
routes = [[route.path, route.function_name] for route in ApiProvider(stacks).routes]
print(json.dumps({"routes": routes, "environments": environments}))
