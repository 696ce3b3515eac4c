"""The `adaptive` task: experiments on reusing a sample, on simulated records."""

from collections.abc import Iterable
from typing import Any

from ldpsim.errors import NotApplicableError
from ldpsim.scenario.scenario import Scenario
from ldpsim.scenario.task import Cell, Findings, Goal, Results, Task
from ldpsim.scenario.tasks.adaptive import freedman, holdout, interaction, oracles
from ldpsim.scenario.tasks.adaptive.options import AdaptiveOptions
from ldpsim.scenario.tasks.simulated import check_simulated

# Each is a module with `cells` and `findings`.
_EXPERIMENTS: dict[str, Any] = {
    "reusable-holdout": holdout,
    "freedman": freedman,
    "oracles": oracles,
    "interaction": interaction,
}


class AdaptiveTask(Task):
    Options = AdaptiveOptions
    options: AdaptiveOptions

    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario)
        check_simulated(scenario)
        self._experiment = _EXPERIMENTS[self.options.experiment]

    def cells(self) -> Iterable[Cell]:
        cells: Iterable[Cell] = self._experiment.cells(self.scenario, self.options)
        return cells

    def findings(self, results: Results) -> Findings:
        findings: Findings = self._experiment.findings(results, self.options)
        return findings

    def plan(self, goal: Goal) -> Findings:
        if self._experiment is not oracles:
            raise NotApplicableError(
                "of the adaptive experiments, only `oracles` has a plan. Use `run`"
            )
        return oracles.plan(self.scenario, self.options, goal)
