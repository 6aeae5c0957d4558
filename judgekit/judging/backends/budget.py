"""The spending limit of one command."""

import threading


class Budget:
    """Sets aside each call's worst case before it is sent, so concurrent calls cannot overspend.

    Amounts are US dollars. All the judges of a command share one budget.
    """

    def __init__(self, max_cost: float | None = None) -> None:
        self.max_cost = max_cost
        self.spent = 0.0
        self.open_calls = 0
        """Those with money set aside, some of which may come back."""
        self.lock = threading.RLock()
        self._reserved = 0.0
        self._overrun = 1.0  # above 1 once a provider has billed more than a call's worst case

    def reserve(self, worst_case: float) -> bool:
        """Set the amount aside, if the limit leaves room for it."""
        with self.lock:
            if not self.has_room(worst_case):
                return False
            self.set_aside(worst_case)
            self.open_calls += 1
            return True

    def settle(self, worst_case: float, cost: float | None) -> None:
        """End a reservation."""
        with self.lock:
            self.open_calls -= 1
            self.bill(worst_case, cost)

    def has_room(self, worst_case: float) -> bool:
        at_stake = (self._reserved + worst_case) * self._overrun
        return not worst_case or self.max_cost is None or self.spent + at_stake <= self.max_cost

    def set_aside(self, worst_case: float) -> None:
        """Alone, for a call in a batch, whose money no other call should wait for."""
        with self.lock:
            self._reserved += worst_case

    def bill(self, worst_case: float, cost: float | None) -> None:
        """Replace what was set aside with the cost. An unknown cost counts as the worst case."""
        with self.lock:
            self._reserved -= worst_case
            self.spent += worst_case if cost is None else cost
            if cost and worst_case:
                self._overrun = max(self._overrun, cost / worst_case)

    def explain_refusal(self, worst_case: float) -> str:
        if not self.spent:
            return (
                f"The budget of ${self.max_cost:g} is less than one call could cost, "
                f"${worst_case:.4g}. Raise --max-cost, or lower the judge's max_tokens."
            )
        return (
            f"The budget of ${self.max_cost:g} is used up: at most ${self.spent:.4g} is spent, and "
            f"the next call could cost ${worst_case * self._overrun:.4g}. Raise --max-cost, or "
            "run the same command again to spend as much on the calls that remain."
        )
