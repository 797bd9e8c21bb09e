"""What a user can choose about risk."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from doorstep.risk.model import Budget, RiskModel


@dataclass(frozen=True)
class RiskSettings:
    budgets: dict[str, Budget] = field(default_factory=dict)  # by country code, or ELSEWHERE
    label_maturity_days: float | None = None
    mtpot_members: int = 8
    mtpot_width: int = 16

    def inherit(self, bundle: Path | None) -> "RiskSettings":
        """Fills what was not given from the bundle being updated, which keeps its policies."""
        if bundle is None or not (bundle / "risk").exists():
            return self
        old = RiskModel.load(bundle / "risk")
        days = self.label_maturity_days
        return replace(
            self,
            budgets=old.budgets | self.budgets,
            label_maturity_days=old.label_maturity_days if days is None else days,
        )
