"""The JSON Schema of scenario files, made from the models that check them."""

import operator
from functools import reduce
from typing import Any, Literal

from pydantic import create_model

from ldpsim.scenario.spec import ScenarioSpec
from ldpsim.scenario.tasks import TASKS, task_class


def json_schema() -> dict[str, Any]:
    """The schema, with the keys of each kind of task."""
    tasks = [
        create_model(
            f"{kind} task",
            __base__=(options := task_class(kind).Options),
            __doc__=options.__doc__,
            kind=(Literal[kind], kind if kind == "estimate" else ...),
        )
        for kind in TASKS
    ]
    task = (reduce(operator.or_, tasks), ScenarioSpec.model_fields["task"])
    return create_model("Scenario", __base__=ScenarioSpec, task=task).model_json_schema()
