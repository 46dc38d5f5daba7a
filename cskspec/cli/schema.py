"""`cskspec schema`"""

import json

from cskspec.cli.common import app, emit


@app.command()
def schema() -> None:
    """Print the JSON Schema of a YAML spec, for an editor."""
    from cskspec.spec.json_schema import json_schema

    emit(json.dumps(json_schema(), indent=2, sort_keys=True) + "\n")
