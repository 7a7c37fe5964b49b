"""How much of each account is in use, and Kueue's arithmetic on that."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from .tree import Account, Member

# So much from each of some accounts of one ClusterQueue.
Charges = tuple[tuple[Account, int], ...]

SHARE_SCALE = 1000  # Kueue states a share in thousandths of what can be lent.


class Share(NamedTuple):
    """A member's dominant resource share under fair sharing. Shares compare as Kueue compares them."""

    unbounded: bool = False  # It borrows with a weight of zero, which ranks above every other share.
    value: float = 0.0


class QuotaUsage:
    """The use of one tree's accounts. It is mutable, and belongs to whoever made or copied it.

    A ClusterQueue's use is what its jobs hold. A cohort's is what its children use beyond the quota that they keep.
    """

    __slots__ = ('used',)

    def __init__(self) -> None:
        self.used: defaultdict[Account, int] = defaultdict(int)

    def copy(self) -> 'QuotaUsage':
        other = QuotaUsage()
        other.used = self.used.copy()
        return other

    def add(self, charges: Iterable[tuple[Account, int]], sign: int = 1) -> None:
        """Take the amounts from their accounts, or give them back if `sign` is -1."""
        used = self.used
        account: Account | None
        for account, amount in charges:
            change = sign * amount
            while account:
                before = used[account]
                used[account] = before + change
                if kept := account.kept:
                    change = max(before + change, kept) - max(before, kept)
                account = account.parent

    def fits(self, charges: Iterable[tuple[Account, int]]) -> bool:
        """Whether every amount is available. This is `available` turned around, and the forecast's inner loop."""
        used = self.used
        account: Account | None
        for account, amount in charges:
            while account:
                in_use = used[account]
                if in_use + amount > account.ceiling:
                    return False
                if account.kept > in_use:
                    amount -= account.kept - in_use
                account = account.parent
        return True

    def available(self, account: Account) -> int:
        """What the member could take now. It is negative where quota was cut below what is held."""
        below_ceiling = account.ceiling - self.used[account]
        if account.parent is None:
            return int(below_ceiling)
        return int(min(self.kept_unused(account) + self.available(account.parent), below_ceiling))

    def kept_unused(self, account: Account) -> int:
        """What the member does not use and its lending limit keeps from everyone else."""
        return max(account.kept - self.used[account], 0)

    def borrows(self, account: Account, more: int = 0) -> bool:
        """Whether the member is above its pool, or would be with `more`."""
        return self.used[account] + more > account.pool

    def lender(self, account: Account, amount: int) -> Account | None:
        """Return the lowest account, from this one up, whose pool has room for the amount."""
        for candidate in account.path():
            if not self.borrows(candidate, amount):
                return candidate
            amount -= self.kept_unused(candidate)
        return None

    def share(self, member: Member) -> Share:
        """The largest part of any resource that the member borrows from its parent, over its weight."""
        if member.parent is None:
            return Share()
        borrowed: dict[str, int] = {}
        for (resource, _), account in member.accounts.items():
            if (excess := self.used[account] - account.pool) > 0:
                borrowed[resource] = borrowed.get(resource, 0) + excess
        lendable = member.parent.lendable
        ratio = max((n * SHARE_SCALE / lendable[r] for r, n in borrowed.items() if lendable.get(r)), default=0.0)
        weight = member.spec.weight
        return Share(False, ratio / weight) if weight else Share(ratio > 0, ratio)
